import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";

/** Where the calls made inside one async context belong. */
export interface Scope {
  /** The proxy's URL without `/v1`. Only requests to it are marked. */
  proxy?: string;
  runId?: string;
  /** Tells apart the callers that share a run. */
  tag?: string;
  /** Gives way to an ambient scope that is not weak: a server started in a hook works for the test that calls it. */
  weak?: boolean;
}

interface UndiciRequest {
  origin: string | URL;
  addHeader(name: string, value: string): void;
}

interface Scopes {
  storage: AsyncLocalStorage<Scope>;
  ambient?: Scope;
}

// A test runner may load this module once for each test file, even under a new `globalThis`, and all copies must agree.
const SCOPES = Symbol.for("respool.scopes");
const shared = process as { [SCOPES]?: Scopes };

function watchRequests(): Scopes {
  // Every copy of undici reports here, so clients with a dispatcher of their own are reached too.
  subscribe("undici:request:create", (message) => {
    const { request } = message as { request: UndiciRequest };
    for (const [name, value] of scopeHeaders(String(request.origin))) request.addHeader(name, value);
  });
  return { storage: new AsyncLocalStorage() };
}

const scopes = (): Scopes => (shared[SCOPES] ??= watchRequests());

export function currentScope(): Scope {
  const { storage, ambient } = shared[SCOPES] ?? {};
  const own = storage?.getStore();
  if (!own) return ambient ?? {};
  return own.weak && ambient && !ambient.weak ? { ...own, ...ambient } : own;
}

/** The headers that place a request to `origin` in the current scope. */
export function scopeHeaders(origin: string): [name: string, value: string][] {
  const { proxy, runId, tag } = currentScope();
  if (!proxy || !URL.canParse(origin) || new URL(origin).origin !== new URL(proxy).origin) return [];
  const headers = Object.entries({ "x-respool-run": runId, "x-respool-tag": tag });
  return headers.filter((header): header is [string, string] => Boolean(header[1]));
}

/** Runs `fn` so that its requests to the proxy carry the scope, laid over the current one. */
export function withScope<T>(scope: Scope, fn: () => T): T {
  return scopes().storage.run({ proxy: process.env.RESPOOL_URL, ...currentScope(), ...scope }, fn);
}

/** Sets the scope of the calls that have none of their own. */
export function setAmbientScope(scope: Scope | undefined): void {
  scopes().ambient = scope;
}
