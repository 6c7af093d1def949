// A user's project under the plugin, run by a real vitest in a child process.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startNode } from "./cli.ts";
import { API_KEY, installed, project, recordingsIn, repository } from "./setting.ts";

export const VITEST = join(repository, "node_modules/vitest/vitest.mjs");

/** Room for a machine that is busy with other things. */
export const SEVERAL_RUNS_MS = 240_000;

export const vitestConfig = (test = {}, options = {}) => `
  import { respool } from "respool/vitest-plugin";
  export default { plugins: [respool(${JSON.stringify(options)})], test: ${JSON.stringify(test)} };`;

/** A client that loads faster than the SDK. */
const ASK = `
  export async function ask(input) {
    const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses", {
      method: "POST",
      headers: { "content-type": "application/json", authorization: "Bearer " + process.env.OPENAI_API_KEY },
      body: JSON.stringify({ model: "m", input }),
    });
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error.message);
    return body.output[0].content[0].text;
  }`;

/** Test files get `ask` and vitest's globals without importing them. */
export const vitestProject = (files, test = {}, options = {}) =>
  project({
    "vitest.config.js": vitestConfig(
      {
        globals: true,
        setupFiles: "./ask.js",
        pool: "threads",
        testTimeout: 60_000,
        hookTimeout: 60_000,
        ...test,
      },
      options,
    ),
    "ask.js": `${ASK}\nglobalThis.ask = ask;`,
    ...files,
  });

/** Without `upstream` the run is as in CI, with no key and an upstream that is a closed port. */
export const vitestEnvironment = (upstream) => ({
  NO_COLOR: "1",
  ...(upstream
    ? { RESPOOL_UPSTREAM: upstream.url, OPENAI_API_KEY: API_KEY }
    : { RESPOOL_UPSTREAM: "http://127.0.0.1:9/v1", CI: "1" }),
});

/** `tests` has each test's `status` and `failure` under its full name. */
export async function runVitest(cwd, { upstream, args = [], env } = {}) {
  const reporters = ["--reporter=default", "--reporter=json", "--outputFile.json=report.json"];
  const result = await startNode([VITEST, "run", ...reporters, ...args], {
    cwd: installed(cwd),
    env: { ...vitestEnvironment(upstream), ...env },
  }).done;
  const output = result.stdout + result.stderr;
  const report =
    output.includes("JSON report written") && JSON.parse(readFileSync(join(cwd, "report.json"), "utf8"));
  const tests = (report ? report.testResults : [])
    .flatMap((file) => file.assertionResults)
    .map(({ fullName, status, failureMessages }) => [
      fullName,
      { status, failure: failureMessages.join("\n") },
    ]);
  return { ...result, output, tests: Object.fromEntries(tests) };
}

/** What each session's recordings asked, by the session's name. */
export function sessionsIn(dir) {
  const sessions = {};
  for (const file of recordingsIn(dir)) {
    const { session, summary, toolName } = JSON.parse(readFileSync(join(dir, file), "utf8"));
    sessions[session] = [...(sessions[session] ?? []), toolName ?? summary.asked];
  }
  return sessions;
}
