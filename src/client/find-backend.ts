import { announcedRun, currentRun, loopbackAddress } from "./current-run.js";
import { currentHost, type ToolBackend } from "./host.js";
import { callProxy } from "./proxy.js";

export const proxyBackend = (proxy: string): ToolBackend => ({
  begin: (call) => callProxy(proxy, "tools/begin", call),
  end: (end) => callProxy(proxy, "tools/end", end),
});

const localBackends = new Map<string, Promise<ToolBackend>>();

/** Changes when a variable does that could alter replay without a proxy. */
export const localSettingsKey = (): string =>
  JSON.stringify(Object.entries(process.env).filter(([name]) => /^(CI$|RESPOOL_|VITEST_EVALS_)/.test(name)));

const hasMode = ({ RESPOOL_MODE, RESPOOL_TOOL_MODE, VITEST_EVALS_REPLAY_MODE } = process.env): boolean =>
  Boolean(RESPOOL_MODE || RESPOOL_TOOL_MODE || VITEST_EVALS_REPLAY_MODE);

/** False in production, where a wrapped tool must start at once, as the bare function would. */
export const mayHaveBackend = (): boolean => hasMode() || Boolean(announcedRun() ?? loopbackAddress());

/** Where tools are recorded, going by the environment. Undefined when it names no proxy and no mode. */
export async function findBackend(): Promise<ToolBackend | undefined> {
  const run = await currentRun();
  if (run) return proxyBackend(run.url);
  if (!hasMode()) return undefined;
  const hosted = currentHost().localBackend?.();
  if (hosted) return hosted;
  const settings = localSettingsKey();
  const backend =
    localBackends.get(settings) ??
    import("./local-backend.js").then(({ processBackend }) => processBackend());
  localBackends.set(settings, backend);
  return backend;
}
