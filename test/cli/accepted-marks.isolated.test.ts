import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { multiTurnAssistantToGroundTruth, toEvaluationRows } from "../../src/evals/index.ts";
import { toHarnessRun } from "../../src/harness/index.ts";
import { loadSession } from "../../src/index.ts";
import { markAccepted } from "../support/accepted.ts";
import { respool } from "../support/cli.ts";
import { API_KEY, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { chain, pass } from "../support/state.ts";

/** The sessions `shop/refund`, whose first turn is accepted, and `shop/cancel`. */
async function shop() {
  const cwd = temporaryDir();
  const dir = join(cwd, "recordings");
  const live = await upstream();
  await pass({ dir, upstream: live.url, session: "shop/refund" }, chain(["first", "second"]));
  await pass({ dir, upstream: live.url, session: "shop/cancel" }, chain(["third"]));
  markAccepted(dir, "first");
  const cli = (...args) => respool(args, { cwd, env: { OPENAI_API_KEY: API_KEY } });
  const fileOf = (word) => recordingsIn(dir).find((file) => file.includes(word));
  return { dir, live, cli, fileOf };
}

test("compare sends one call for one file, with its history, and says when its answer was accepted", async () => {
  const { live, cli, fileOf } = await shop();
  const { stdout } = await cli("compare", "--upstream", live.url, `recordings/${fileOf("second")}`);
  expect(live.requests).toHaveLength(4);
  expect(JSON.stringify(live.requests[3].body.input)).toMatch(/first.*Answer 1.*second/);
  expect(stdout).not.toContain("accepted");
  const asPrinted = await cli("compare", "--dry-run", fileOf("first"));
  expect(asPrinted.stderr).toContain("1 live call");
  expect(asPrinted.stdout).toContain("The recorded answer was accepted after a change to instructions.");
  const mistyped = await cli("compare", `shop/refund/x.${"0".repeat(20)}.json`);
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining("has no recording") });
});

test("show takes a folder of sessions, and show and ls name what is accepted", async () => {
  const { cli } = await shop();
  const { stdout } = await cli("show", "shop");
  expect(stdout).toMatch(/shop\/cancel.*shop\/refund .*1 accepted/s);
  expect(stdout.match(/\[accepted after a change to instructions\]/g)).toHaveLength(1);
  const listed = JSON.parse((await cli("show", "recordings/shop/", "--json")).stdout);
  expect(listed.map(({ name, accepted }) => [name, accepted])).toEqual([
    ["shop/cancel", undefined],
    ["shop/refund", 1],
  ]);
  expect((await cli("ls")).stdout).toMatch(/shop\/refund .*\(1 accepted\)/);
});

test("the transcript shows the mark, check notes it, and check --no-accepted fails on it", async () => {
  const { dir, cli, fileOf } = await shop();
  await cli("rekey");
  expect(readFileSync(join(dir, "shop/refund/transcript.md"), "utf8")).toContain(
    "Answer 1\n\n### accepted after a change to `instructions`",
  );
  expect(await cli("check")).toMatchObject({ code: 0, stdout: expect.stringContaining("1 recording holds") });
  const gate = await cli("check", "--no-accepted");
  expect(gate.code).toBe(1);
  expect(gate.stdout).toContain(`${fileOf("first")}: [accepted]`);
  expect(gate.stdout).toContain("RESPOOL_REFRESH=accepted");
});

test("rows, ground truth and harness runs carry the mark of the turn that has it", async () => {
  const session = loadSession("shop/refund", { dir: (await shop()).dir });
  const rows = toEvaluationRows(session);
  expect(rows[0].input_metadata.session_data.accepted).toEqual(["instructions"]);
  const truths = multiTurnAssistantToGroundTruth(rows).map((row) => row.input_metadata.session_data);
  expect(truths.map((data) => data.ground_truth_accepted)).toEqual([["instructions"], undefined]);
  const run = toHarnessRun(session);
  expect(run.session.metadata.accepted).toBe(1);
  expect(run.traces[0].spans[1].attributes["respool.accepted"]).toEqual(["instructions"]);
});
