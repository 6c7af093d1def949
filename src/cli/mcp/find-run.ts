import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { announcedRun, currentRun } from "../../client/current-run.js";
import { proxyBackend } from "../../client/find-backend.js";
import type { ToolBackend } from "../../client/host.js";
import { callProxy } from "../../client/proxy.js";
import { interceptedEnvironment } from "../../config/app-environment.js";
import type { Interception } from "../../config/intercept-environment.js";
import { addressIn } from "../../config/path-address.js";
import type { SettingsOptions } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import { say } from "../output.js";

/** Where a wrapper's requests are looked up and stored. */
export interface WrapperRun {
  backend: ToolBackend;
  /** The project's folder. */
  root: string;
  /** What the real server gets besides our environment. */
  env?: Record<string, string>;
  /** Returns whether the wrapper's exit code has to tell of a miss. */
  finish(): Promise<boolean>;
}

/** For a client that replaced PATH too. Only Linux shows what a process was started with. */
function addressOfAncestors(pid: number): string | undefined {
  try {
    const path = /(?:^|\0)PATH=([^\0]*)/.exec(readFileSync(`/proc/${pid}/environ`, "utf8"))?.[1];
    const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
    return addressIn(path) ?? addressOfAncestors(parent);
  } catch {
    return undefined;
  }
}

async function proxyAddress(): Promise<string | undefined> {
  const [announced, inPath] = [announcedRun(), addressIn(process.env.PATH)];
  // The variables are stronger, unless they name only the proxy, and PATH a run of it.
  if (announced && !inPath?.startsWith(`${announced.url}/`)) return announced.url;
  return inPath ?? (await currentRun())?.url;
}

async function runOnFiles(flags: SettingsOptions): Promise<WrapperRun> {
  const [{ settingsFromFlags }, { Engine }, { backendOf }] = await Promise.all([
    import("../flags.js"),
    import("../../runs/engine.js"),
    import("../../client/local-backend.js"),
  ]);
  const engine = new Engine(await settingsFromFlags({ ...flags, toolMode: flags.mode }), { log: say });
  const run = engine.open();
  say(`No proxy is around this server. Using ${run.session.shown()} in mode ${run.options.toolMode}.`);
  return {
    backend: backendOf(run),
    root: flags.config ? dirname(resolve(flags.config)) : process.cwd(),
    // Other wrappers and the app may use the session too, so nothing is marked obsolete.
    finish: async () => (await engine.finish(run, { passed: true, partial: true })).problems.length > 0,
  };
}

/** A proxy that was announced and does not answer is an error: files would be another session in another mode. */
export async function findRun(flags: SettingsOptions): Promise<WrapperRun> {
  const given = await proxyAddress();
  const address = given ?? addressOfAncestors(process.ppid);
  if (!address) return runOnFiles(flags);
  const unused = Object.keys(flags).map((flag) => `--${flag}`);
  if (unused.length > 0) say(`The proxy around this server decides, so ${unused.join(", ")} does not apply.`);
  const { root, hasTests, interception } = await callProxy<{
    root: string;
    hasTests: boolean;
    interception?: Interception;
  }>(address, "project");
  if (!given && hasTests) {
    throw new RespoolError(
      "no_run",
      "The MCP client replaced PATH, so this server cannot tell which test it belongs to. Have it keep the end of PATH, or pass on RESPOOL_URL.",
    );
  }
  const env = interception && interceptedEnvironment(interception, address, process.env);
  return { backend: proxyBackend(address), root, env, finish: async () => false };
}
