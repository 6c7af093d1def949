// The manual's code, apart from the tutorial's. CONTRIBUTING.md says how a block is sorted.
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseSync } from "oxc-parser";
import { expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { blocksOf, commandsIn, PAGES } from "../support/manual.ts";
import { calls } from "../support/replies.ts";
import { runBehind } from "../support/runner.ts";
import { project, proxy, repository, upstream } from "../support/setting.ts";
import { typeErrorsIn } from "../support/typecheck.ts";
import { runVitest, SEVERAL_RUNS_MS } from "../support/vitest-project.ts";

const BLOCKS = PAGES.filter((page) => page !== "docs/tutorial.md").flatMap(blocksOf);
const inLanguage = (...languages) => BLOCKS.filter(({ language }) => languages.includes(language));
const nameOf = ({ id, language }) => `${id}.${language}`;
const filesOf = (blocks) => Object.fromEntries(blocks.map((block) => [nameOf(block), block.code]));

const WHOLE = inLanguage("js", "ts").filter(({ code }) => !code.startsWith("// Fragment"));
const CONFIGS = WHOLE.filter(({ file }) => file?.startsWith("respool.config."));
const VITEST_CONFIG = WHOLE.find(({ file }) => file === "vitest.config.ts");
// That page is for Jest, below, and for Playwright, in test/client/runners.test.ts.
const FOR_VITEST = WHOLE.filter(({ id, file }) => !id.startsWith("runners-") && !file?.includes(".config."));

test("every block names a language that is checked here, or is plain text", () => {
  expect([...new Set(BLOCKS.map(({ language }) => language))].sort()).toEqual(
    "js json python sh text ts".split(" "),
  );
});

test("JavaScript, TypeScript and JSON parse, fragments too", () => {
  for (const block of inLanguage("js", "ts"))
    expect(parseSync(nameOf(block), block.code).errors, block.id).toEqual([]);
  for (const { id, code } of inLanguage("json")) expect(() => JSON.parse(code), id).not.toThrow();
});

test.skipIf(!process.env.RESPOOL_PYTHON)("Python parses", () => {
  const blocks = inLanguage("python");
  const { status, stderr } = spawnSync(
    process.env.RESPOOL_PYTHON,
    ["-m", "py_compile", ...blocks.map(nameOf)],
    { cwd: project(filesOf(blocks)), encoding: "utf8" },
  );
  expect(status, stderr).toBe(0);
});

test("TypeScript has no type errors", { timeout: SEVERAL_RUNS_MS }, async () => {
  expect(await typeErrorsIn(filesOf(WHOLE))).toBe("");
});

test("a proxy starts with each config", { timeout: SEVERAL_RUNS_MS }, async () => {
  const cwd = project(filesOf(CONFIGS));
  for (const block of CONFIGS) {
    const { url } = await proxy({ config: join(cwd, nameOf(block)), dir: join(cwd, "recordings") });
    expect((await fetch(new URL("/_respool/health", url))).status, block.id).toBe(200);
  }
});

test("commands name only scripts, subcommands and flags that exist", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const { scripts } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
  const helps = {};
  for (const { line, words } of inLanguage("sh").flatMap(({ code }) => commandsIn(code))) {
    for (const [, script] of line.matchAll(/npm run (\S+)/g)) expect(scripts, line).toHaveProperty([script]);
    if (!line.includes("npx respool ")) continue;
    const [command, ...args] = words.slice(words.indexOf("respool") + 1);
    helps[command] ??= (await respool([command, "--help"])).stdout;
    expect(helps[command], line).toContain(`Usage: respool ${command} `);
    const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
    for (const flag of own.filter((word) => word.startsWith("-")))
      expect(helps[command].split(/[\s,]+/), line).toContain(flag);
  }
});

/** Enough of a model for the examples: it calls a tool once, judges a draw, and otherwise greets. */
function exampleModel({ body }) {
  const request = JSON.stringify(body);
  if (request.includes("track_parcel") && !request.includes("function_call_output") && body.tools?.length)
    return calls("track_parcel", { parcelId: "px_204" });
  if (request.includes("A=B")) return "[[A=B]]";
  if (request.includes("rationale")) return JSON.stringify({ choice: "C", rationale: "The same facts." });
  return "Bonjour from Paris";
}

test("the examples run under the manual's Vitest config, then replay in CI", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  // A script becomes a test that imports it, so that all examples share one process.
  const testOf = (block) =>
    block.file?.includes(".test.")
      ? block.code
      : `import { test } from "vitest"; test("${block.id} runs", () => import("./${nameOf(block)}"));`;
  const cwd = project({
    ...filesOf(FOR_VITEST),
    ...Object.fromEntries(FOR_VITEST.map((block) => [`${block.id}.test.ts`, testOf(block)])),
    "vitest.config.ts": VITEST_CONFIG.code,
  });
  cpSync(join(repository, "recordings/refund-agent"), join(cwd, "recordings/refund-agent"), {
    recursive: true,
  });
  const args = ["--pool=threads", "--no-isolate", "--maxWorkers=1", "--testTimeout=60000"];

  const recorded = await runVitest(cwd, { upstream: await upstream(exampleModel), args });
  expect(recorded.code, recorded.output).toBe(0);
  const replayed = await runVitest(cwd, { args });
  expect(replayed.code, replayed.output).toBe(0);
  expect(replayed.output).toContain(`Test Files  ${FOR_VITEST.length} passed`);
});

test("the Jest example runs in a default project", { timeout: SEVERAL_RUNS_MS }, async () => {
  const { file, code } = blocksOf("docs/runners.md").find((block) => block.file?.includes(".test."));
  const cwd = project({ "package.json": "{}", [file]: code });
  const jest = [process.execPath, join(repository, "node_modules/jest/bin/jest.js")];

  const result = await runBehind(cwd, jest, { upstream: await upstream(exampleModel) });

  expect(result.code, result.output).toBe(0);
  expect(result.output).toContain("1 recorded");
});
