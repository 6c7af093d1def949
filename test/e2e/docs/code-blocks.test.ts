// The manual's code, apart from the walkthroughs' and the shell's. CONTRIBUTING.md says how a block is sorted.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseManifest } from "../../../src/store/manifest.ts";
import { markAccepted } from "../../support/accepted.ts";
import { respool } from "../../support/cli.ts";
import { blocksOf, REFERENCE_PAGES } from "../../support/manual.ts";
import { calls } from "../../support/replies.ts";
import { runBehind } from "../../support/runner.ts";
import {
  API_KEY,
  installed,
  project,
  proxy,
  recordingsIn,
  repository,
  upstream,
} from "../../support/setting.ts";
import { typeErrorsIn } from "../../support/typecheck.ts";
import { runVitest, SEVERAL_RUNS_MS } from "../../support/vitest-project.ts";

const BLOCKS = REFERENCE_PAGES.flatMap(blocksOf);
const inLanguage = (...languages) => BLOCKS.filter(({ language }) => languages.includes(language));
const nameOf = ({ id, language }) => `${id}.${language}`;
const filesOf = (blocks) => Object.fromEntries(blocks.map((block) => [nameOf(block), block.code]));

const SCRIPTS = inLanguage("js", "ts");
const CONFIGS = SCRIPTS.filter(({ file }) => file?.startsWith("respool.config."));
const VITEST_CONFIG = SCRIPTS.find(({ file }) => file === "vitest.config.ts");
// For Jest, below, and for Playwright, in test/client/runners.test.ts.
const FOR_OTHER_RUNNERS = ["runners-1", "runners-3"];
const FOR_VITEST = SCRIPTS.filter(
  (block) =>
    !FOR_OTHER_RUNNERS.includes(block.id) && !CONFIGS.includes(block) && block.file !== VITEST_CONFIG.file,
);

/** The blocks that are no script, command or output. */
const OWN_CHECKS = {
  async "ci-1"(code) {
    const { on, jobs } = parse(code);
    expect(Object.keys(on)).toEqual(["pull_request", "push"]);
    expect(JSON.stringify(jobs.test)).not.toContain("secrets.");
    expect(jobs.refresh.if).toBe("github.event_name == 'push' && github.ref == 'refs/heads/main'");

    const cwd = project({ "app.js": ASKS_ONCE });
    const live = await upstream();
    const app = ["run", "--upstream", live.url, "--", process.execPath, "app.js"];
    const gate = jobs.test.steps.at(-1).run.split(" ").slice(2);
    await respool(app, { cwd, env: { OPENAI_API_KEY: API_KEY } });
    markAccepted(join(cwd, "recordings"), "hello");
    expect((await respool(gate, { cwd })).code).toBe(1);
    const { env } = jobs.refresh.steps.find((step) => step.env?.RESPOOL_REFRESH);
    await respool(app, { cwd, env: { ...env, CI: "true", OPENAI_API_KEY: API_KEY } });
    expect((await respool(gate, { cwd })).code).toBe(0);
  },
  "format-1"(code) {
    const pattern = code
      .trim()
      .replaceAll(".", "\\.")
      .replace(/\[(.*)\]/, "($1)?")
      .replace(/<\w+>/g, "[^./]+");
    const files = recordingsIn(join(repository, "recordings/refund-agent"));
    expect(files).not.toEqual([]);
    for (const file of files) expect(`recordings/refund-agent/${file}`).toMatch(new RegExp(`^${pattern}$`));
  },
  "format-2": (code) => expect(parseManifest(Buffer.from(code), "session.json")).toEqual(JSON.parse(code)),
  async "mcp-1"(code) {
    const { command, args } = JSON.parse(code);
    const cwd = project({
      "server.js":
        'process.stdin.once("data", () => console.log(\'{"jsonrpc":"2.0","id":1,"result":{"tools":[]}}\'));',
    });
    const input = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n';
    // Without it, the wrapper would take the mode from the CI that runs this suite.
    const env = { CI: "false" };
    const { stdout, stderr } = await respool(args.slice(1), { cwd, input, env });
    expect([command, args[0]]).toEqual(["npx", "respool"]);
    expect(JSON.parse(stdout || "{}").result, stderr).toEqual({ tools: [] });
    expect(recordingsIn(join(cwd, "recordings"))).toHaveLength(1);
  },
  async "pytest-2"(code, { skip }) {
    skip(!process.env.RESPOOL_PYTHON);
    const cwd = project({ "app.py": code + CALLS_THE_TOOL });
    const { code: exitCode, output } = await runBehind(cwd, [process.env.RESPOOL_PYTHON, "app.py"], {
      upstream: await upstream(),
    });
    expect(exitCode, output).toBe(0);
    expect(output).toContain("1 recorded");
  },
};

const ASKS_ONCE = `import OpenAI from "openai";
await new OpenAI().responses.create({ model: "gpt-5", input: "Hello" });`;

const CALLS_THE_TOOL = `
import asyncio
from agents.tool_context import ToolContext
class payments:
    async def refund(order_id, amount): return {"refunded": amount}
arguments = '{"order_id": 41, "amount": 20}'
context = ToolContext(None, tool_name="issue_refund", tool_call_id="1", tool_arguments=arguments)
assert asyncio.run(issue_refund.on_invoke_tool(context, arguments)) == {"refunded": 20}`;

test.for(BLOCKS.filter((block) => !SCRIPTS.includes(block) && block.language !== "sh" && !block.isOutput))(
  "block $id holds",
  ({ id, code }, context) => {
    expect(OWN_CHECKS, "Nothing checks this block").toHaveProperty([id]);
    return OWN_CHECKS[id](code, context);
  },
);

test("TypeScript has no type errors", { timeout: SEVERAL_RUNS_MS }, async () => {
  expect(await typeErrorsIn(filesOf(SCRIPTS))).toBe("");
});

test("a proxy starts with each config", { timeout: SEVERAL_RUNS_MS }, async () => {
  const cwd = project(filesOf(CONFIGS));
  for (const block of CONFIGS) {
    const { url } = await proxy({ config: join(cwd, nameOf(block)), dir: join(cwd, "recordings") });
    expect((await fetch(new URL("/_respool/health", url))).status, block.id).toBe(200);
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
  const cwd = installed(
    project({
      ...filesOf(FOR_VITEST),
      ...Object.fromEntries(FOR_VITEST.map((block) => [`${block.id}.test.ts`, testOf(block)])),
      "vitest.config.ts": VITEST_CONFIG.code,
    }),
  );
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
  const { file, code } = blocksOf("docs/guides/runners.md").find((block) => block.file?.includes(".test."));
  const cwd = project({ "package.json": "{}", [file]: code });
  const jest = [process.execPath, join(repository, "node_modules/jest/bin/jest.js")];

  const result = await runBehind(cwd, jest, { upstream: await upstream(exampleModel) });

  expect(result.code, result.output).toBe(0);
  expect(result.output).toContain("1 recorded");
});
