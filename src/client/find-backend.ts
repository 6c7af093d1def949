import { isCi } from "../config/ci.js";
import { announcedRun, currentRun, loopbackAddress } from "./current-run.js";
import { currentHost, isInTestWorker, type ToolBackend } from "./host.js";
import { callProxy } from "./proxy.js";

export const proxyBackend = (proxy: string): ToolBackend => ({
  begin: (call) => callProxy(proxy, "tools/begin", call),
  end: (end) => callProxy(proxy, "tools/end", end),
});

const localBackends = new Map<string, Promise<ToolBackend | undefined>>();

/** Changes when a variable does that could alter replay without a proxy. */
export const localSettingsKey = (): string =>
  JSON.stringify(Object.entries(process.env).filter(([name]) => /^(CI$|RESPOOL_|VITEST_EVALS_)/.test(name)));

const hasMode = ({ RESPOOL_MODE, RESPOOL_TOOL_MODE, VITEST_EVALS_REPLAY_MODE } = process.env): boolean =>
  Boolean(RESPOOL_MODE || RESPOOL_TOOL_MODE || VITEST_EVALS_REPLAY_MODE);

/** CI alone is no sign of a test: a product may run there for real. */
const isTestInCi = (): boolean => isCi(process.env) && isInTestWorker();

/** False in production, where a wrapped tool must start at once, as the bare function would. */
export const mayHaveBackend = (): boolean =>
  hasMode() || isTestInCi() || Boolean(announcedRun() ?? loopbackAddress());

/** Where tools are recorded, going by the environment. Undefined when it names no proxy and no mode. */
export async function findBackend(): Promise<ToolBackend | undefined> {
  const run = await currentRun();
  if (run) return proxyBackend(run.url);
  if (!hasMode() && !isTestInCi()) return undefined;
  const hosted = hasMode() && currentHost().localBackend?.();
  if (hosted) return hosted;
  const settings = localSettingsKey();
  const backend =
    localBackends.get(settings) ??
    import("./local-backend.js").then(({ processBackend }) => processBackend(!hasMode()));
  localBackends.set(settings, backend);
  return backend;
}
