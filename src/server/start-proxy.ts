import type { SettingsOptions } from "../config/settings.js";
import { isOffline } from "../core/modes.js";
import { callerOrigin } from "../core/origin.js";
import type { Counts } from "../runs/report/journal.js";

export interface ProxyOptions extends SettingsOptions {
  /** Gets each notice, miss and error. Default: nothing is logged. */
  log?: (line: string) => void;
}

export interface ProxySummary {
  counts: Counts;
  /** The first hundred misses and errors, including those that the app swallowed. */
  problems: { code: string; session: string; message: string }[];
}

export interface RunningProxy {
  /** The value for `OPENAI_BASE_URL`. It ends in `/v1`. */
  url: string;
  /** The base URL of every provider, by the name of its variable, and what `strict` and `intercept` need. */
  env: Record<string, string>;
  /** Stops the proxy. After a failure pass `{ passed: false }`, so that no recording is replaced or marked obsolete. */
  close(outcome?: { passed?: boolean }): Promise<ProxySummary>;
}

export async function startProxy({ log, ...options }: ProxyOptions = {}): Promise<RunningProxy> {
  const origin = callerOrigin(startProxy);
  // An app that imports respool only to wrap its tools should not have to load a server.
  const [{ startServer }, { resolveSettings }, { linkVariables }, { unusedIn }] = await Promise.all([
    import("./server.js"),
    import("../config/settings.js"),
    import("../config/app-environment.js"),
    import("../runs/ending/obsolete.js"),
  ]);
  const settings = await resolveSettings(options, { warn: log });
  const { url, link, engine, close } = await startServer(settings, { origin, log });
  if (log) engine.listeners.add(({ problem }) => problem && log(problem.message));
  // NODE_OPTIONS reaches only new processes. In this one the import does nothing until `env` is applied.
  if (link.interception) await import("../client/preload.js");
  return {
    url,
    env: linkVariables(link, isOffline(settings.mode), process.env),
    async close(outcome) {
      const passed = outcome?.passed ?? true;
      const reports = await close({ passed });
      const { counts, problems } = engine.journal;
      if (log && passed && problems.length === 0) for (const text of unusedIn(engine, reports)) log(text);
      return { counts, problems: problems.map(({ code, session, message }) => ({ code, session, message })) };
    },
  };
}
