import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withCodexPointedAt } from "../../src/cli/codex.ts";
import { respool } from "../support/cli.ts";
import { record } from "../support/cycle.ts";
import { temporaryDir, upstream } from "../support/setting.ts";

const APP = `
const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses", {
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ model: "gpt-5", input: "List " + process.cwd() + "/src" }),
});
console.log((await reply.json()).output?.[0].content[0].text);`;

/** Records in one checkout, and gives a way to run commands in either. */
async function recordedElsewhere(...flags) {
  const [here, there] = ["here", "there"].map((name) => join(realpathSync(temporaryDir()), name));
  for (const checkout of [here, there]) mkdirSync(checkout);
  const dir = temporaryDir();
  const { url } = await upstream(({ body }) => `${body.input}, not old${there}`);
  const inFolder =
    (cwd) =>
    (name, ...args) =>
      respool([name, "--dir", dir, ...args], { cwd });
  const app = ["--", "node", "--input-type=module", "-e", APP];
  await inFolder(there)("run", "--mode", "auto", "--upstream", url, ...flags, ...app);
  const replay = (...more) => inFolder(here)("run", "--mode", "strict", ...more, ...app);
  return { here, there, replay, inHere: inFolder(here), inThere: inFolder(there) };
}

test("a recording made with a preset survives check and rekey in another checkout", async () => {
  const { here, there, replay, inHere } = await recordedElsewhere("--preset", "paths");

  expect((await inHere("check")).stdout).toContain("Checked 1 recording: no problems");
  expect((await inHere("rekey")).stdout).toContain("Changed 0 of 1");
  expect((await inHere("rekey", "--preset", "paths")).stdout).toContain("Changed 0 of 1");
  expect((await replay("--preset", "paths")).stdout).toBe(`List ${here}/src, not old${there}\n`);
  expect((await replay()).stderr).toMatch(/recorded with a preset that this run lacks.*\n.*--preset paths/);
}, 60_000);

test("rekey gives a preset to what was recorded without", async () => {
  const { here, replay, inThere } = await recordedElsewhere();
  expect((await inThere("rekey", "--preset", "paths")).stdout).toContain("Changed 1 of 1");
  expect((await replay("--preset", "paths")).stdout).toContain(`List ${here}/src`);
}, 60_000);

test("an unknown preset is refused, with the known ones", async () => {
  const { code, stderr } = await respool(["check", "--preset", "codx"], { cwd: temporaryDir() });
  expect(stderr).toMatch(
    /--preset.*no such preset \(known: paths, durations, codex, opencode, claude-code\)/,
  );
  expect(code).toBe(1);
});

const sending =
  (output, userAgent = "my-app") =>
  ({ openai }) =>
    openai.responses
      .create(
        { model: "gpt-5", input: [{ type: "function_call_output", call_id: "call_1", output }] },
        { headers: { "user-agent": userAgent } },
      )
      .catch((error) => error.message);

test.for([
  ["durations", "my-app", "2 passed in 0.1s", "2 passed in 0.3s"],
  ["paths", "my-app", "Wrote /srv/elsewhere/a.ts", `Wrote ${process.cwd()}/a.ts`],
  [
    "codex",
    "codex_exec/0.177.3",
    "Chunk ID: a\nWall time: 0.1 seconds",
    "Chunk ID: b\nWall time: 0.3 seconds",
  ],
])("a miss that differs only in what %s covers names it", async ([preset, userAgent, recorded, today]) => {
  const { replay } = await record(sending(recorded, userAgent));
  const miss = await replay(sending(today, userAgent));
  expect(miss).toContain(`--preset ${preset}, or in respool.config.ts: presets: ["${preset}"]`);
  expect(miss).not.toContain("replayTool");
  expect(await replay(sending(`${today} and more`, userAgent))).not.toContain("--preset");
});

test.for(["codex_exec/0.177.3", "opencode/1.19.5", "claude-cli/2.1.358"])(
  "a changed output from %s never advises replayTool",
  async (userAgent) => {
    const { replay } = await record(sending("a", userAgent));
    const miss = await replay(sending("b", userAgent));
    expect(miss).toContain("Only a tool's result differs");
    expect(miss).not.toContain("replayTool");
    expect(await replay(sending("b"))).toContain("replayTool");
  },
);

test.for([
  ["codex exec hi", "codex SETTING exec hi"],
  ["node_modules/.bin/codex exec", "node_modules/.bin/codex SETTING exec"],
  ["npx -y @openai/codex@0.177.3 exec", "npx -y @openai/codex@0.177.3 SETTING exec"],
  ["npx vitest codex", "npx vitest codex"],
  ["node codex", "node codex"],
  ["my-codex exec", "my-codex exec"],
])("respool run starts `%s` as `%s`", ([given, started]) => {
  expect(withCodexPointedAt("http://127.0.0.1:1/v1", given.split(" ")).join(" ")).toBe(
    started.replace("SETTING", '-c openai_base_url="http://127.0.0.1:1/v1"'),
  );
});
