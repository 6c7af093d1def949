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
import { environmentsOfAncestors } from "./ancestors.js";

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

/** The variables that choose a mode. Without them, a server whose client dropped them would run its tools in CI. */
const MODE_VARIABLES = ["CI", "RESPOOL_MODE", "RESPOOL_TOOL_MODE", "VITEST_EVALS_REPLAY_MODE"];

function restoreModeVariables(): void {
  const nearest = [process.env, ...environmentsOfAncestors()].find((env) =>
    MODE_VARIABLES.some((name) => name in env),
  );
  for (const name of MODE_VARIABLES) if (nearest?.[name]) process.env[name] = nearest[name];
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
  restoreModeVariables();
  const settings = await settingsFromFlags({ ...flags, toolMode: flags.mode });
  const engine = new Engine(settings, { log: say });
  const run = engine.open();
  say(`No proxy is around this server. Using ${run.session.shown()} in mode ${run.options.toolMode}.`);
  return {
    backend: backendOf(run),
    root: flags.config ? dirname(resolve(flags.config)) : settings.root,
    // Other wrappers and the app may use the session too, so nothing is marked obsolete.
    finish: async () => (await engine.finish(run, { passed: true, partial: true })).problems.length > 0,
  };
}

/** A proxy that was announced and does not answer is an error: files would be another session in another mode. */
export async function findRun(flags: SettingsOptions): Promise<WrapperRun> {
  const given = await proxyAddress();
  // The client may have replaced PATH too.
  const address =
    given ??
    environmentsOfAncestors()
      .map(({ PATH }) => addressIn(PATH))
      .find(Boolean);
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
