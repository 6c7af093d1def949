import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished, test } from "vitest";
import { repository } from "./setting.ts";

export const CLI = join(repository, "dist/cli/main.js");

/** On Windows, `kill` ends a process at once, whatever the signal. */
export const testWithSignals = test.skipIf(process.platform === "win32");

/** Starts node. `done` gives the exit code and all output. */
export function startNode(args, { cwd, env, input } = {}) {
  const outer = Object.entries(process.env).filter(([name]) => !/^(VITEST|NODE_ENV$|TEST$)/.test(name));
  const child = spawn(process.execPath, args, { cwd, env: { ...Object.fromEntries(outer), ...env } });
  onTestFinished(() => child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"])
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  child.stdin.on("error", () => {}).end(input);
  const done = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));
  return { child, output, done };
}

/** Runs the built CLI to its end. */
export const respool = (args, options) => startNode([CLI, ...args], options).done;

/** Starts `respool serve` on a free port. */
export async function serve(args, options) {
  const started = startNode([CLI, "serve", "--port", "0", ...args], options);
  const failed = started.done.then(({ stderr }) => Promise.reject(new Error(stderr)));
  failed.catch(() => {});
  await Promise.race([once(started.child.stdout, "data"), failed]);
  return { ...started, url: started.output.stdout.split("\n")[0].replace("OPENAI_BASE_URL=", "") };
}
