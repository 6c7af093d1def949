import { proxyBackend, type ToolBackend } from "./backend.js";
import { isRespool, loopbackBase } from "./base-url.js";
import { currentHost } from "./host.js";

const locals = new Map<string, Promise<ToolBackend>>();

/** Changes when a variable does that could alter replay without a proxy. */
export const localSettingsKey = (): string =>
  JSON.stringify(Object.entries(process.env).filter(([name]) => /^(CI$|RESPOOL_|VITEST_EVALS_)/.test(name)));

/** Where tools are recorded, going by the environment. Nowhere when it names no proxy and no mode. */
export function findBackend(): Promise<ToolBackend | undefined> | undefined {
  const { RESPOOL_URL, RESPOOL_MODE, RESPOOL_TOOL_MODE, VITEST_EVALS_REPLAY_MODE } = process.env;
  const { root, session = "" } = loopbackBase() ?? {};
  if (RESPOOL_URL) {
    // The app may have moved its model calls to a session of its own, and its tools go with them.
    return Promise.resolve(
      proxyBackend(root === RESPOOL_URL ? root + session : RESPOOL_URL.replace(/(\/v1)?\/?$/, "")),
    );
  }
  const local = (): Promise<ToolBackend> | undefined => {
    if (!RESPOOL_MODE && !RESPOOL_TOOL_MODE && !VITEST_EVALS_REPLAY_MODE) return undefined;
    const hosted = currentHost().localBackend?.();
    if (hosted) return hosted;
    const settings = localSettingsKey();
    const backend =
      locals.get(settings) ?? import("./local-backend.js").then(({ processBackend }) => processBackend());
    locals.set(settings, backend);
    return backend;
  };
  return root ? isRespool(root).then((found) => (found ? proxyBackend(root + session) : local())) : local();
}
