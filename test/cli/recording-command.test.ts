import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLI, respool, serve } from "../support/cli.ts";
import { callTool } from "../support/cycle.ts";
import { recordingsIn, temporaryDir, upstream, writeFiles } from "../support/setting.ts";

const ask = async (url) =>
  (await fetch(`${url}/responses`, { method: "POST", body: '{"input":"Hi"}' })).text();

/** Pastes the command of a miss into a shell whose `npx respool` is the built CLI. */
function paste(message, cwd, env) {
  writeFiles(cwd, { "bin/npx": `#!/bin/sh\nshift\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(join(cwd, "bin/npx"), 0o755);
  const [, command] = /To record it, run: (.*)/.exec(message);
  const PATH = `${cwd}/bin:${process.env.PATH}`;
  const child = spawn("sh", ["-c", `exec ${command}`], { cwd, env: { PATH, CI: "1", ...env } });
  onTestFinished(() => child.kill("SIGKILL"));
  return child;
}

describe.skipIf(process.platform === "win32")("the command in a miss works as shown", () => {
  test("under serve --mode strict, without showing the token", async () => {
    const [cwd, live, token] = [temporaryDir(), await upstream(), "a-token-of-sixteen-letters"];
    const flags = ["--mode", "strict", "--dir", "my tapes", "--session", "it's", "--token", token];
    const strict = await serve(flags, { cwd, env: { RESPOOL_UPSTREAM: live.url } });
    const { message } = JSON.parse(await ask(strict.url)).error;
    expect(message).not.toContain(token);
    strict.child.kill();
    await strict.done;

    const [line] = await once(paste(message, cwd, { RESPOOL_TOKEN: token }).stdout, "data");
    expect(await ask(String(line).split("\n")[0].replace("OPENAI_BASE_URL=", ""))).toContain("Answer 1");
    expect(recordingsIn(join(cwd, "my tapes"))).toEqual([expect.stringMatching(/^it-s~/)]);
  });

  test("under serve on port 0 with a token from the environment, for a run with its own mode", async () => {
    const [cwd, live, token] = [temporaryDir(), await upstream(), "a-token-of-sixteen-letters"];
    const strict = await serve(["--port", "0"], {
      cwd,
      env: { RESPOOL_UPSTREAM: live.url, RESPOOL_TOKEN: token },
    });
    const control = strict.url.replace(/v1$/, "_respool");
    const run = await (await fetch(`${control}/runs`, { method: "POST", body: '{"mode":"strict"}' })).json();
    await ask(run.url);
    const { message } = await (await fetch(`${control}/viewer/miss?id=1`)).json();
    expect(message).toContain('First remove the mode "strict" from the code');
    expect(message).toContain("restart `respool serve`");
    expect(message).toMatch(/--token "\$\{RESPOOL_TOKEN:\?/);
    strict.child.kill();
    await strict.done;

    await once(paste(message, cwd, { RESPOOL_TOKEN: token }).stdout, "data");
    expect(await ask(strict.url)).toContain("Answer 1");
  });

  test("under serve --tool-mode strict", async () => {
    const cwd = temporaryDir();
    const strict = await serve(["--tool-mode", "strict"], { cwd });
    const message = await callTool(strict, "now", {}, () => 1).catch((error) => error.message);
    strict.child.kill();
    await strict.done;

    const [line] = await once(paste(message, cwd).stdout, "data");
    const url = String(line).split("\n")[0].replace("OPENAI_BASE_URL=", "");
    expect(await callTool({ url }, "now", {}, () => 1)).toBe(1);
  });

  test("under run --tool-mode strict, with settings that were given for one command", async () => {
    const cwd = temporaryDir();
    const app = `const post = async (route, body) => (await fetch(process.env.RESPOOL_URL + "/_respool/tools/" + route, { method: "POST", body: JSON.stringify(body) })).json();
      const { ticket } = await post("begin", { name: "now" });
      if (ticket) await post("end", { ticket, output: 1 });`;
    writeFiles(cwd, { "my app.mjs": app });
    const env = { RESPOOL_DIR: "tapes", RESPOOL_MODE: "off" };
    const { stderr } = await respool(["run", "--tool-mode", "strict", "--", process.execPath, "my app.mjs"], {
      cwd,
      env,
    });
    expect(stderr).toContain("--mode off --tool-mode auto");
    expect(await once(paste(stderr, cwd), "close")).toEqual([0, null]);
    expect(recordingsIn(join(cwd, "tapes"))).toEqual([expect.stringContaining("tool-now")]);
  });
});
