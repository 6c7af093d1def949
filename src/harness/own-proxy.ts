// For a harness that finds no proxy around it. One lasts only while runs use it, so that it keeps no process alive.

import { setImmediate, setTimeout } from "node:timers/promises";
import { appEnvironment, linkFor, type ProxyLink, preloadsFor } from "../config/app-environment.js";

export interface Lease<T> {
  value: T;
  release(): Promise<void>;
}

/** Opens a resource for its first user, and closes it after its last. */
function refCounted<Args extends unknown[], T>(open: (...args: Args) => Promise<Lease<T>>) {
  let current: Promise<Lease<T>> | undefined;
  let closed: Promise<unknown> = Promise.resolve();
  let users = 0;
  return async (...args: Args): Promise<Lease<T>> => {
    users++;
    current ??= closed.then(() => open(...args));
    const opening = current;
    const release = async (): Promise<void> => {
      if (--users > 0) return;
      current = undefined;
      closed = opening.then((lease) => lease.release()).catch(() => undefined);
      await closed;
    };
    try {
      return { value: (await opening).value, release };
    } catch (error) {
      await release();
      throw error;
    }
  };
}

const HANG_UP_MS = 10;
let lastUrl: string | undefined;

/** Whether this is the URL, without `/v1`, of the proxy that harnesses started. */
export const isOwnProxy = (url: string): boolean => `${url}/v1` === lastUrl;

/** Settings come from the environment and the config file, as for `respool run`. */
export const leaseProxy = refCounted(async (): Promise<Lease<ProxyLink>> => {
  const [{ resolveSettings }, { startServer }, { sharedBudget }] = await Promise.all([
    import("../config/settings.js"),
    import("../server/server.js"),
    import("../core/budget.js"),
  ]);
  const settings = await resolveSettings();
  // The same port as last time, for clients that keep the first base URL they saw, such as the Agents SDK's default.
  const port = lastUrl ? Number(new URL(lastUrl).port) : 0;
  // The budget outlasts this proxy, or each harness run would get the whole of it.
  const hooks = { budget: sharedBudget(settings.maxCostUsd) };
  const { link, close } = await startServer({ ...settings, port }, hooks).catch(() =>
    startServer({ ...settings, port: 0 }, hooks),
  );
  lastUrl = link.url;
  const release = async (): Promise<void> => {
    await close({});
    // Lets this process's clients see their connections close, or the next run would reuse a dead one.
    await setTimeout(HANG_UP_MS);
    await setImmediate();
  };
  return { value: link, release };
});

/** Points this process's environment at the proxy, so that a function's new clients find it. */
export const leaseEnvironment = refCounted(
  async (proxy: ProxyLink, isOffline: boolean): Promise<Lease<void>> => {
    for (const module of preloadsFor(linkFor(proxy, isOffline))) await import(module);
    const variables = appEnvironment(proxy, isOffline);
    const before = Object.keys(variables).map((name) => [name, process.env[name]] as const);
    Object.assign(process.env, variables);
    const release = async (): Promise<void> => {
      for (const [name, value] of before) {
        if (value === undefined) delete process.env[name];
        else process.env[name] = value;
      }
    };
    return { value: undefined, release };
  },
);
