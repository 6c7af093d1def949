// A test suite that runs in this process, and tells the proxy what a runner's plugin does. The model never gives the same
// answer twice, and neither does the tool.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { resolveSettings } from "../../../src/config/settings.ts";
import { ToolExchanges } from "../../../src/replay/tools/tool-exchanges.ts";
import { startServer } from "../../../src/server/server.ts";
import { reviewSessions } from "../../../src/upkeep/prune/test-sessions.ts";
import { temporaryDir, upstream, writeFiles } from "../setting.ts";

export async function scriptedSuite() {
  const root = temporaryDir();
  const dir = join(root, "recordings");
  let [paid, passes, written] = [0, 0, {}];
  const live = await upstream(() => `Answer ${++paid}`);
  writeFiles(root, { "config.js": "" });

  async function callTool(run, input) {
    const tools = new ToolExchanges();
    const begun = await tools.begin(run, { name: "lookup", input });
    if (begun.action === "replay") return begun.output;
    const output = `Found ${++paid}`;
    await tools.end({ ticket: begun.ticket, output });
    return output;
  }

  /** A step is a question or `"tool"`, which an input may follow. Each question carries all that was said before it. */
  async function converse(server, run, steps, instructions) {
    const [input, answers] = [[], []];
    for (const step of steps) {
      const isTool = step.startsWith("tool");
      if (isTool) answers.push(await callTool(run, step).catch(() => "miss"));
      else {
        input.push({ role: "user", content: step });
        const reply = await fetch(server.url.replace("/v1", `/r/${run.id}/v1/responses`), {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify({ model: "m", instructions, input }),
        });
        answers.push((await reply.json()).output?.[0].content[0].text ?? "miss");
      }
      input.push({ role: isTool ? "user" : "assistant", content: answers.at(-1) });
    }
    return answers;
  }

  /** `files` maps a file to its tests, and a test's title to its steps. With `generated`, no file spells its titles. */
  function write(files, generated) {
    for (const name of Object.keys(written)) if (!files[name]) rmSync(join(root, name), { force: true });
    for (const [name, tests] of Object.entries(files)) {
      const titles = Object.keys(tests);
      if (String(titles) !== written[name])
        writeFiles(root, { [name]: generated ? `${titles.length} tests` : titles.join("\n") });
    }
    written = Object.fromEntries(
      Object.entries(files).map(([name, tests]) => [name, String(Object.keys(tests))]),
    );
  }

  /** Runs the files one after another. `only` picks tests by their titles, and a file with none is not collected. */
  async function run(
    files,
    { mode = "auto", prompt = "Be brief.", only = /./, prune, fails, generated } = {},
  ) {
    write(files, generated);
    const server = await startServer(await resolveSettings({ config: false, dir, upstream: live.url }), {});
    const { engine } = server;
    const [suite, paidBefore, answers, problems, reports] = [`pass ${++passes}`, paid, {}, [], []];
    for (const [name, tests] of Object.entries(files)) {
      const titles = Object.keys(tests);
      if (!titles.some((title) => only.test(title))) continue;
      const [path, sessions] = [join(root, name), titles.map((title) => `${name}/${title}`)];
      const report = { sessions, shared: [], skippedSuites: [], written: [], unused: [] };
      reports.push({ path, report });
      engine.suite(suite).declare({ suite, files: [{ path, name, sessions, skippedSuites: [] }] });
      for (const title of titles) {
        const session = `${name}/${title}`;
        if (!only.test(title)) continue;
        const opened = engine.open({ session, mode, suite });
        answers[title] = await converse(server, opened, tests[title], prompt);
        const ended = await engine.finish(opened, { passed: !fails, prune });
        problems.push(...ended.problems.map(({ message }) => message));
        if (mode !== "strict" && ended.used.length > 0) report.written.push(session);
      }
    }
    const whole = {
      files: reports,
      config: join(root, "config.js"),
      passed: !fails && problems.length === 0,
    };
    const leftovers = await reviewSessions(engine, whole, mode !== "strict", (text) => problems.push(text));
    await server.close({});
    const sessions = engine.store.sessions().map(({ name }) => name);
    return { answers, paid: paid - paidBefore, problems, leftovers, sessions: sessions.sort() };
  }

  return { root, dir, run };
}
