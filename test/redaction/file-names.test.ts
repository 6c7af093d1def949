import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { keepManifest } from "../../src/store/marks.ts";
import { Store } from "../../src/store/store.ts";
import { respool } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const QUESTIONS = ["Jane Marlowe wants a refund", "ACCT_55120987 balance"];
const WITH_PIN = "Jane Marlowe has PIN 7391846";
const CONFIG = {
  "respool.config.mjs": 'export default { secrets: ["Jane Marlowe", "7391846", /ACCT_\\d{8}/] };',
};
const SECRET = /marlowe|55120987|7391846/i;

/** Recordings that were named before their secrets were declared. */
async function recordedEarly(questions = QUESTIONS) {
  const askAll = async (started) => {
    for (const question of ["hello", ...questions]) await asking(question)(started);
  };
  const { dir } = await record(askAll, { session: "shop" });
  const cwd = temporaryDir();
  writeFiles(cwd, CONFIG);
  const output = async (command, ...args) => {
    const env = { OPENAI_API_KEY: "test" };
    const { stdout, stderr } = await respool([command, "--dir", dir, ...args], { cwd, env });
    return stdout + stderr;
  };
  return { folder: join(dir, "shop"), output };
}

const app = (input) => [
  ...["--", process.execPath, "-e"],
  `fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: '{"model":"gpt-5","input":"${input}"}' })`,
];

test.each([[[]], [["--json"]], [["--yes"]], [["--yes", "--json"]]])("prune %j hides them", async (flags) => {
  const { folder, output } = await recordedEarly();
  const session = new Store(join(folder, "..")).session("shop");
  const used = session.files().filter((file) => file.startsWith("hello."));
  keepManifest(session, { used, obsolete: session.files().filter((file) => !used.includes(file)) });
  const printed = await output("prune", ...flags);
  expect(new Store(join(folder, "..")).trash.all()).toEqual([]);
  expect(printed.match(/\[redacted\]/g)).toHaveLength(2);
  expect(printed).not.toMatch(SECRET);
});

test.each([[[]], [["--json"]], [["--dry-run"]]])("compare %j hides them", async (flags) => {
  const { output } = await recordedEarly();
  const { url } = await upstream();
  const printed = await output("compare", "shop", "--mode", "auto", "--upstream", url, ...flags);
  expect(printed).toContain("[redacted].");
  expect(printed).not.toMatch(SECRET);
});

test.each([
  ["check", []],
  ["rekey", []],
  ["ls", ["shop"]],
  ["compare", ["--dry-run"]],
  ["export", ["--format", "harness"]],
  ["run", ["--session", "shop", "--mode", "strict", ...app(WITH_PIN)]],
])("%s hides a value in the name of a damaged file", async (command, args) => {
  const { folder, output } = await recordedEarly([WITH_PIN]);
  const file = readdirSync(folder).find((name) => SECRET.test(name));
  appendFileSync(join(folder, file), "\n<<<<<<< HEAD\n");
  const printed = await output(command, ...args);
  expect(printed).toContain("[redacted]-has-pin-[redacted]");
  expect(printed).not.toMatch(SECRET);
});

test("a miss says so when its command has lost a secret", async () => {
  const { output } = await recordedEarly([]);
  const miss = (session) => output("run", "--session", session, "--mode", "strict", ...app("goodbye"));
  expect(await miss("ACCT_55120987")).toContain("First put the real value in the place of [redacted].");
  expect(await miss("shop")).not.toContain("real value");
});

test("the Vitest plugin hides them in the list of what -u removed", async () => {
  const testOf = (questions) => `import { test } from "vitest";
test("asks", async () => {
  for (const input of ${JSON.stringify(questions)})
    await fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: JSON.stringify({ model: "gpt-5", input }) });
});`;
  const api = await upstream();
  const dir = vitestProject({ "a.test.js": testOf(["hello", ...QUESTIONS]) });
  await runVitest(dir, { upstream: api });
  writeFiles(dir, { ...CONFIG, "a.test.js": testOf(["hello"]) });
  const { output } = await runVitest(dir, { upstream: api, args: ["-u"] });
  expect(output).toContain("Removed 2 obsolete recordings");
  expect(output).not.toMatch(SECRET);
});
