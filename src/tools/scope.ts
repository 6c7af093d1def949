import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";

/** Where the calls made inside one async context belong. */
export interface Scope {
  /** The proxy's URL without `/v1`. Only requests to it are marked. */
  proxy?: string;
  runId?: string;
  /** Tells apart the callers that share a run. */
  tag?: string;
}

/** Marks a judge's calls, which are recorded but are no part of what the app did. */
export const JUDGE_TAG = "judge";

interface UndiciRequest {
  origin: string | URL;
  addHeader(name: string, value: string): void;
}

function watchRequests(): AsyncLocalStorage<Scope> {
  const scopes = new AsyncLocalStorage<Scope>();
  // Every copy of undici reports here, so clients with a dispatcher of their own are reached too.
  subscribe("undici:request:create", (message) => {
    const { request } = message as { request: UndiciRequest };
    const { proxy, runId, tag } = scopes.getStore() ?? {};
    if (!proxy || new URL(request.origin).origin !== new URL(proxy).origin) return;
    if (runId) request.addHeader("x-respool-run", runId);
    if (tag) request.addHeader("x-respool-tag", tag);
  });
  return scopes;
}

// A test runner may load this module once for each test file, and all copies must agree.
const SCOPES = Symbol.for("respool.scopes");
const shared = globalThis as { [SCOPES]?: AsyncLocalStorage<Scope> };

export const currentScope = (): Scope => shared[SCOPES]?.getStore() ?? {};

/** Runs `fn` so that its requests to the proxy carry the scope, laid over the current one. */
export function withScope<T>(scope: Scope, fn: () => T): T {
  shared[SCOPES] ??= watchRequests();
  return shared[SCOPES].run({ proxy: process.env.RESPOOL_URL, ...currentScope(), ...scope }, fn);
}
