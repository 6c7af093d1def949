import { readFileSync } from "node:fs";
import { join } from "node:path";
import { HarnessRunSchema } from "@vitest-evals/core";
import { expect, test } from "vitest";
import { readRows } from "../../src/evals/index.ts";
import { CLI, respool, startNode } from "../support/cli.ts";
import { recorded } from "../support/conversations.ts";
import { asking, record } from "../support/cycle.ts";
import { repository, temporaryDir, writeFiles } from "../support/setting.ts";

const linesOf = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

/** A project with a two-turn session `chat` and a one-turn session `other`. */
async function recordedProject() {
  const cwd = temporaryDir();
  const dir = join(cwd, "recordings");
  const twoTurns = async (openai) => {
    const { id } = await openai.responses.create({ model: "m", input: "One" });
    return [id, (await openai.responses.create({ model: "m", input: "Two", previous_response_id: id })).id];
  };
  const chat = await recorded(["First", "Second"], twoTurns, { dir, session: "chat" });
  const oneTurn = (openai) => openai.responses.create({ model: "m", input: "Code acme-77" });
  const other = await recorded(["Noted"], oneTurn, { dir, session: "other" });
  return { cwd, chat, other };
}

test("every session goes to stdout as rows, and chosen ones to a file, with today's secrets", async () => {
  const { cwd, chat, other } = await recordedProject();
  writeFiles(cwd, { "secrets.mjs": "export default { secrets: [/acme-\\d+/] };" });
  const [all, chosen] = await Promise.all([
    respool(["export"], { cwd }),
    respool(["export", "recordings/other/", "other", "--config", "secrets.mjs", "-o", "out/rows.jsonl"], {
      cwd,
    }),
  ]);
  expect(linesOf(all.stdout)).toEqual([...chat.rows, ...other.rows]);
  expect(chosen).toMatchObject({ code: 0, stdout: "", stderr: "respool: Wrote 1 row to out/rows.jsonl.\n" });
  expect((await readRows(join(cwd, "out/rows.jsonl")))[0].messages[0].content).toBe("Code [redacted]");
});

test("--response-id cuts conversations, in the order asked, and the optional peers are not needed", async () => {
  const { cwd, chat, other } = await recordedProject();
  writeFiles(cwd, {
    "hooks.mjs": `export const resolve = (name, context, next) =>
      /^(vitest|@vitest|@openai\\/agents)/.test(name) ? Promise.reject(new Error(name)) : next(name, context);`,
    "no-peers.mjs": `import { register } from "node:module";
      register("./hooks.mjs", import.meta.url);
      await import(${JSON.stringify(join(repository, "dist/evals/index.js"))});`,
  });
  const ids = ["--response-id", other.result.id, "--response-id", chat.result[0]];
  const [rows, runs] = await Promise.all([
    respool(["export", ...ids], { cwd }),
    startNode(["--import", "./no-peers.mjs", CLI, "export", "--format", "harness", ...ids], { cwd }).done,
  ]);
  expect(linesOf(rows.stdout).map(({ messages }) => messages.map(({ content }) => content))).toEqual([
    ["Code acme-77", "Noted"],
    ["One", "First"],
  ]);
  expect(linesOf(runs.stdout).map((run) => HarnessRunSchema.parse(run).output)).toEqual(["Noted", "First"]);
});

test("what cannot be exported is named, and the output file stays as it was", async () => {
  const { cwd } = await recordedProject();
  writeFiles(cwd, { "rows.jsonl": "old" });
  const refusals = [
    [["chta"], /no session "chta".*"chat"/],
    [["chat", "--response-id", "resp_none"], /No response has the id "resp_none"/],
    [["--dir", "empty"], /no conversation to export/],
  ];
  await Promise.all(
    refusals.map(async ([args, message]) => {
      const result = await respool(["export", ...args, "-o", "rows.jsonl"], { cwd });
      expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    }),
  );
  expect(readFileSync(join(cwd, "rows.jsonl"), "utf8")).toBe("old");
});

test("a judge's recorded call is neither a row nor the app's output", async () => {
  const app = async (openai) => {
    await openai.responses.create({ model: "m", input: "Question" });
    await openai.responses.create(
      { model: "m", input: "Grade it" },
      { headers: { "x-respool-tag": "judge" } },
    );
  };
  const cwd = temporaryDir();
  await recorded(["Answer", "Verdict"], app, { dir: join(cwd, "recordings"), session: "judged" });

  const exported = async (format) => linesOf((await respool(["export", "--format", format], { cwd })).stdout);
  expect((await exported("rows")).map(({ messages }) => messages.at(-1).content)).toEqual(["Answer"]);
  expect(await exported("harness")).toMatchObject([{ output: "Answer" }]);
});

test("filters and a sample choose the rows, and a bare export leaves out an evaluation's answers", async () => {
  const cwd = temporaryDir();
  const app = async (openai) => {
    for (const plan of ["free", "pro", "a=b"])
      await openai.responses.create({ model: "m", input: plan, metadata: { plan } });
    await openai.responses.create(
      { model: "m", input: "rollout" },
      { headers: { "x-respool-tag": "candidate" } },
    );
  };
  await recorded(() => "Fine", app, { dir: join(cwd, "recordings") });
  const run = (...args) => respool(["export", ...args], { cwd });
  const asked = async (...args) =>
    linesOf((await run(...args)).stdout).map(({ messages }) => messages[0].content);

  expect(await asked()).toEqual(["free", "pro", "a=b"]);
  expect(
    await asked("--metadata", "plan=a=b", "--model", "other", "--model", "m", "--since", "2020-01-01"),
  ).toEqual(["a=b"]);
  expect(await asked("--sample", "2", "--seed", "3", "--status", "finished")).toHaveLength(2);
  for (const [args, message] of [
    [["--tool", "refund"], "passes the filters"],
    [["--until", "monday"], "--until: expected a date"],
    [["--metadata", "plan"], "key=value"],
    [["--format", "harness", "--sample", "1"], "--sample chooses rows"],
  ])
    expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});

test("a secret that was added later is in no file name of a harness export", async () => {
  const { dir } = await record(asking("My pin is Hunter_Two9pass"));
  const cwd = temporaryDir();
  writeFiles(cwd, { "respool.config.mjs": 'export default { secrets: ["Hunter_Two9pass"] };' });
  const exported = async (...flags) =>
    (await respool(["export", "--dir", dir, "--format", "harness", ...flags], { cwd })).stdout;
  const whole = await exported();
  const [, id] = /"(resp_\w+)"/.exec(whole);
  for (const text of [whole, await exported("--response-id", id)]) {
    expect(text).toContain("default/my-pin-is-redacted.");
    expect(text).not.toMatch(/hunter/i);
  }
});
