// A month in the life of a suite whose 30 tests share a prompt, with the real SDK and real git.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { calls } from "../support/replies.ts";
import { installed, project, upstream, writeFiles } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestConfig } from "../support/vitest-project.ts";

/** The prompt, the tools and the history's spelling each have a file, so that git can merge edits to them. */
const SUITE = {
  ".gitignore": "node_modules\nreport.json\ntool-runs.log\n",
  "vitest.config.js": vitestConfig({ pool: "threads", testTimeout: 60_000 }),
  "prompt.js": 'export const promptFor = (order) => "You work for a shop. Be breif.";',
  "tools.js": 'export const toolNames = ["look_up", "refund", "escalate"];',
  "history.js": "export const spell = (item) => item;",
  "agent.js": `
    import { appendFileSync } from "node:fs";
    import OpenAI from "openai";
    import { replayTool } from "respool";
    import { spell } from "./history.js";
    import { promptFor } from "./prompt.js";
    import { toolNames } from "./tools.js";

    const openai = new OpenAI();
    const parameters = { type: "object", properties: { order: { type: "number" } }, required: ["order"] };
    const tools = toolNames.map((name) => ({ type: "function", name, parameters }));
    const runTool = (name, args) =>
      replayTool(name, async () => {
        appendFileSync("tool-runs.log", name + "\\n");
        return "Ticket " + crypto.randomUUID();
      })(args);

    export async function handle(order) {
      const history = [{ role: "user", content: "Refund order " + order }];
      for (;;) {
        const request = { model: "gpt-5", instructions: promptFor(order), tools, input: history.map(spell) };
        const { output, output_text } = await openai.responses.create(request);
        const call = output.find(({ type }) => type === "function_call");
        if (!call) return output_text;
        const result = await runTool(call.name, JSON.parse(call.arguments));
        history.push(...output, { type: "function_call_output", call_id: call.call_id, output: result });
      }
    }`,
  "refunds.test.js": `
    import { expect, test } from "vitest";
    import { handle } from "./agent.js";

    for (let order = 1; order <= 30; order++)
      test("order " + order, async () => expect(await handle(order)).toContain("Order " + order + " is settled"));`,
};

/** As a new release of an SDK might: text becomes a list of parts, and items lose their id and status. */
const RESPELLED = `export const spell = ({ id, status, ...item }) =>
  item.role ? { ...item, type: "message", content: [{ type: "input_text", text: item.content }] } : item;`;

/** Looks the order up, acts, and answers in new words each time. Told to be careful, it escalates order 17. */
function model({ body, number }) {
  const order = Number(/Refund order (\d+)/.exec(JSON.stringify(body.input))[1]);
  const results = body.input.filter(({ type }) => type === "function_call_output").length;
  const action = order === 17 && body.instructions.includes("careful") ? "escalate" : "refund";
  if (results < 2) return calls(results === 0 ? "look_up" : action, { order });
  return `Order ${order} is settled, under reference ${number}.`;
}

/** The suite in a git repository, and what its developer does there. */
async function repositoryWithSuite() {
  const [cwd, api] = [installed(project({ ...SUITE, "tool-runs.log": "" })), await upstream(model)];
  const read = (file) => readFileSync(join(cwd, file), "utf8");
  const paid = () => ({ calls: api.requests.length, tools: read("tool-runs.log").split("\n").length - 1 });
  const tryGit = (line) =>
    spawnSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...line.split(" ")], {
      cwd,
      encoding: "utf8",
    });
  function git(line) {
    const { status, stdout, stderr } = tryGit(line);
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  }

  /** Every mode has a key and a live upstream, so that a call which should not be made is counted. */
  async function run(mode, env) {
    const before = paid();
    const result = await runVitest(cwd, { upstream: api, env: { RESPOOL_MODE: mode, ...env } });
    return { ...result, calls: paid().calls - before.calls, tools: paid().tools - before.tools };
  }

  git("init --quiet --initial-branch=main");
  return {
    git,
    tryGit,
    run,
    edit: (file, from, to) => writeFiles(cwd, { [file]: read(file).replace(from, to) }),
    cli: (line) => respool(line.split(" "), { cwd, env: { NO_COLOR: "1" } }),
    commit(tag) {
      git("add --all");
      git(`commit --quiet --message ${tag}`);
      git(`tag ${tag}`);
    },
    /** One run in `mode` pays for nothing, and then the whole suite replays in `strict`. */
    async expectFree(mode) {
      const free = { code: 0, calls: 0, tools: 0 };
      const first = await run(mode);
      expect(first, first.output).toMatchObject(free);
      const replayed = await run("strict");
      expect(replayed, replayed.output).toMatchObject(free);
      expect(replayed.output).toMatch(/150 replayed.*, 0 recorded, 0 missed/);
      expect(replayed.output).not.toContain("obsolete");
    },
  };
}

const timesIn = (text, part) => text.split(part).length - 1;

test("everyday edits to a suite cost no live call, and their review fits on a screen", {
  timeout: 2 * SEVERAL_RUNS_MS,
}, async () => {
  const { git, tryGit, run, edit, cli, commit, expectFree } = await repositoryWithSuite();
  const sessionsAgainst = async (ref) => JSON.parse((await cli(`diff ${ref} --json`)).stdout).sessions;
  expect(await run("auto")).toMatchObject({ code: 0, calls: 90, tools: 60 });
  commit("recorded");

  // A typo: all 30 tests miss, and the difference is told once.
  edit("prompt.js", "breif", "brief");
  const missed = await run("strict");
  expect(missed).toMatchObject({ code: 1, calls: 0 });
  expect(missed.output).toContain("30 failed");
  const summary = missed.stderr.slice(missed.stderr.indexOf("respool: No recording matches"));
  expect(summary).toContain("30 tests missed with this difference");
  expect(timesIn(summary, "Be breif.")).toBe(1);
  // The only other place that shows it is the failure of the first test.
  expect(timesIn(missed.output, "Be breif.")).toBe(2);
  await expectFree("accept");
  const typo = (await cli("diff")).stdout;
  expect(timesIn(typo, "[-breif-]{+brief+}")).toBe(1);
  expect((await sessionsAgainst("HEAD")).map(({ accepted }) => accepted)).toEqual(Array(30).fill(3));
  commit("typo");

  // A new tool, on a branch of its own.
  git("switch --quiet --create tools");
  edit("tools.js", '"escalate"', '"escalate", "apologise"');
  await expectFree("accept");
  commit("new-tool");

  // Meanwhile on main, the SDK spells the history another way.
  git("switch --quiet main");
  edit("history.js", /.*/, RESPELLED);
  await expectFree("accept");
  commit("respelled");

  // A merge of two branches that have each rewritten every model call's file.
  tryGit("merge tools");
  expect(tryGit("grep --count ^<<<<<<< -- recordings").stdout).toBe("");
  await expectFree("accept");
  commit("merged");
  expect(git("branch --merged")).toContain("tools");

  // A rename.
  git("mv refunds.test.js orders.test.js");
  await expectFree("auto");
  const renamed = await sessionsAgainst("HEAD");
  expect(renamed).toHaveLength(30);
  for (const { session, result, renamedFrom } of renamed)
    expect([result, renamedFrom]).toEqual(["same", session.replace("orders.", "refunds.")]);
  commit("renamed");

  // A revert of the code alone. The model did answer this set-up, so the marks go.
  expect((await cli("check --no-accepted")).code).toBe(1);
  git("checkout recorded -- prompt.js tools.js history.js");
  await expectFree("accept");
  expect((await cli("check --no-accepted")).code).toBe(0);
  commit("reverted");

  // An edit that reaches two tests is accepted, and `refresh` pays for those two alone.
  edit("prompt.js", '"You work', '(order <= 2 ? "Say sorry. " : "") + "You work');
  expect(await run("accept")).toMatchObject({ code: 0, calls: 0, tools: 0 });
  expect((await cli("check --no-accepted")).code).toBe(1);
  expect(await run("auto", { RESPOOL_REFRESH: "accepted" })).toMatchObject({ code: 0, calls: 6, tools: 0 });
  expect((await cli("check --no-accepted")).code).toBe(0);
  commit("refreshed");

  // An edit that is meant to change behaviour is recorded in full, and one test then calls another tool.
  edit("prompt.js", "breif", "careful");
  const recorded = await run("record");
  expect(recorded).toMatchObject({ code: 0, calls: 90 });
  expect(recorded.stderr.split("\n").length, recorded.stderr).toBeLessThan(30);
  const review = (await cli("diff")).stdout;
  expect(review.split("\n").length, review).toBeLessThan(30);
  expect(review).toContain("1 session changed:\n  orders.test.js/order 17: tools");
  expect(review).toContain("refund → escalate");
  expect(review).toContain("29 sessions only reworded");
});
