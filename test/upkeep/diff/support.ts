import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { respool } from "../../support/cli.ts";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";

export const PROMPT =
  "You are the support agent of a shop. Be breif and kind. Never promise a date of delivery.";
export const FIXED = PROMPT.replace("breif", "brief");

/** A git repository with a project in `below`, and a proxy that records into it from a scripted upstream. */
export function repository(below = "") {
  const root = temporaryDir();
  const cwd = join(root, below);
  const dir = join(cwd, "recordings");
  mkdirSync(cwd, { recursive: true });
  const git = (...args) =>
    String(
      execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
        cwd: root,
        stdio: "pipe",
      }),
    );
  git("init", "--quiet", "--initial-branch=main");
  const diff = (args = [], env = {}) => respool(["diff", ...args], { cwd, env });
  return {
    root,
    cwd,
    dir,
    git,
    diff,
    commit() {
      git("add", "--all");
      git("commit", "--quiet", "--allow-empty", "--message", "Record");
    },
    json: async (args = [], env = {}) => JSON.parse((await diff(["--json", ...args], env)).stdout),
    /** Each test gets a function that sends a request in its own session. */
    async record(model, tests, { keep = false, ...options } = {}) {
      if (!keep) rmSync(dir, { recursive: true, force: true });
      const recorder = await proxy({ dir, upstream: (await upstream(model)).url, ...options });
      for (const [session, run] of Object.entries(tests)) {
        const headers = { "x-respool-session": session };
        await run((body) => recorder.openai.responses.create({ model: "gpt-5", ...body }, { headers }));
      }
      await recorder.close();
    },
  };
}
