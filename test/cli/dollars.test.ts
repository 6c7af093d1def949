import { join } from "node:path";
import { expect, test } from "vitest";
import { describeCounts } from "../../src/runs/report/journal.ts";
import { respool, serve } from "../support/cli.ts";
import { recorded } from "../support/conversations.ts";
import { responseFor, says } from "../support/replies.ts";
import { proxy, temporaryDir, writeFiles } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const usage = { input_tokens: 100_000, output_tokens: 10_000, total_tokens: 110_000 };
const prices = { mine: { input: 10, output: 10 } };
const asking = (models) => async (openai) => {
  for (const model of models) await openai.responses.create({ model, input: "Hi" });
};

/** One call costs $0.28 of gpt-4.1, and $1.10 of `mine`. */
async function recordedProject() {
  const cwd = temporaryDir();
  const dir = join(cwd, "recordings");
  const metered = ({ body, response }) =>
    sendJson(response, { ...responseFor(body, [says("Hello")]), usage });
  const sessions = { known: ["gpt-4.1", "mine"], mixed: ["gpt-4.1", "other"], unknown: ["other"] };
  for (const [session, models] of Object.entries(sessions))
    await recorded(metered, asking(models), { dir, session });
  writeFiles(cwd, { "respool.config.mjs": `export default ${JSON.stringify({ prices })};` });
  return { cwd, dir, sessions };
}

test("ls and the viewer show dollars, with a + when some calls have no price, and nothing when none has", async () => {
  const { cwd } = await recordedProject();
  const { stdout } = await respool(["ls"], { cwd });
  expect(stdout).toMatch(
    /^known .* \$1\.38 .*\nmixed .* \$0\.28\+ .*\nunknown .* 110,000 +- .*\n.*tokens, \$1\.66\+$/m,
  );

  const { url } = await serve(["--mode", "strict"], { cwd });
  const viewed = (route) => fetch(url.replace("/v1", `/_respool/viewer/${route}`));
  expect(await (await viewed("overview")).json()).toMatchObject({ costUsd: 1.66, unpriced: 2 });
  const exported = await respool(["export", "known"], { cwd });
  expect(exported.stdout).toContain('"total_cost_dollar":1.1}');
  expect(await (await viewed("rows?session=known")).text()).toBe(exported.stdout);
});

test("a run says how many dollars its replays saved", async () => {
  const { dir, sessions } = await recordedProject();
  const summaries = [];
  for (const [session, models] of Object.entries(sessions)) {
    const replaying = await proxy({ dir, session, prices });
    await asking(models)(replaying.openai);
    summaries.push(/saved (.*) and/.exec(describeCounts((await replaying.close()).counts))[1]);
  }
  expect(summaries).toEqual(["$1.38, 220000 tokens", "$0.28+, 220000 tokens", "110000 tokens"]);
});
