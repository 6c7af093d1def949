import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import type { KeySwap } from "../config/app-environment.js";
import { EVALUATION_HEADER } from "../core/evaluation-header.js";
import { isLoopback } from "../core/http/hosts.js";
import { CONNECT_CHANNEL, isInterceptedHere, REQUEST_CHANNEL } from "../core/http/interception.js";
import { http } from "../core/http/node-http.js";
import { markChildren } from "./children.js";
import { newSecretsHeader } from "./environment-values.js";

/** Where the calls made inside one async context belong. */
export interface Scope {
  /** The proxy's URL without `/v1`. Only requests to it, and intercepted ones, are marked. */
  proxy?: string;
  runId?: string;
  /** Tells apart the callers that share a run. */
  tag?: string;
  /** The value of the header that marks an evaluation's requests. */
  evaluation?: string;
  /** With no `proxy`, tags every request to this machine, where one may run unannounced, as `respool serve` does. */
  tagsLoopback?: boolean;
  /** A test's ambient scope overrides a weak one, so a server started in a hook works for the test that calls it. */
  weak?: boolean;
  /** A client made in strict mode holds a placeholder key, and a run that may go live needs the real one. */
  keys?: KeySwap[];
}

interface UndiciRequest {
  origin: string | URL;
  headers: unknown;
  addHeader(name: string, value: string): void;
}

/** One value for the whole process. A test runner may load a module once for each file, even under a new `globalThis`. */
export function processWide<T>(name: string, create: () => T): T {
  const values = process as unknown as Record<symbol, T | undefined>;
  const key = Symbol.for(`respool.${name}`);
  values[key] ??= create();
  return values[key];
}

const scopes = processWide("scopes", () => ({
  storage: new AsyncLocalStorage<Scope>(),
  ambient: undefined as Scope | undefined,
}));

/** A header's value with the real key, when it holds a placeholder. */
function realKeyFor(value: unknown, keys: KeySwap[] = []): string | undefined {
  const swap = keys.find(({ placeholder }) => value === placeholder || value === `Bearer ${placeholder}`);
  return swap && (value === swap.placeholder ? swap.real : `Bearer ${swap.real}`);
}

function markFetchRequests(): true {
  // Whether a tunnel is refused depends on the run.
  subscribe(CONNECT_CHANNEL, (headers) => (headers as string[][]).push(...placingHeaders(currentScope())));
  subscribe(REQUEST_CHANNEL, (message) => {
    const { origin, headers } = message as { origin: string; headers: Record<string, string> };
    const scope = currentScope();
    const marks = scopeHeaders(origin, scope);
    for (const [name, value] of marks.length > 0 ? [...Object.entries(headers), ...marks] : [])
      headers[name] = realKeyFor(value, scope.keys) ?? value;
  });
  // Every copy of undici reports here, so clients with a dispatcher of their own are reached too.
  subscribe("undici:request:create", (message) => {
    const { request } = message as { request: UndiciRequest };
    const scope = currentScope();
    const headers = scopeHeaders(String(request.origin), scope);
    for (const [name, value] of headers) request.addHeader(name, value);
    if (headers.length === 0 || !scope.keys || !Array.isArray(request.headers)) return;
    for (const [index, field] of request.headers.entries())
      request.headers[index] = realKeyFor(field, scope.keys) ?? field;
  });
  return true;
}

/** Before Node 22.12, `node:http` reports a request only once its headers are fixed, so this wraps the step that fixes them. */
function markNodeHttpRequests(): true {
  const prototype = http.ClientRequest.prototype as ClientRequest & { _implicitHeader(): void };
  const fixHeaders = prototype._implicitHeader;
  prototype._implicitHeader = function (this: ClientRequest): void {
    const scope = currentScope();
    const headers = scopeHeaders(`${this.protocol}//${this.getHeader("host")}`, scope, this.path);
    for (const [name, value] of headers) this.setHeader(name, value);
    const { keys } = scope;
    for (const name of headers.length > 0 && keys ? this.getHeaderNames() : []) {
      const real = realKeyFor(this.getHeader(name), keys);
      if (real) this.setHeader(name, real);
    }
    fixHeaders.call(this);
  };
  return true;
}

export const sameOrigin = (a: string, b: string): boolean =>
  URL.canParse(a) && URL.canParse(b) && new URL(a).origin === new URL(b).origin;

export function currentScope(): Scope {
  const { storage, ambient } = scopes;
  const own = storage.getStore();
  if (!own) return ambient ?? {};
  return own.weak && ambient && !ambient.weak ? { ...own, ...ambient } : own;
}

const OWN_ROUTE = /^[^?]*\/_respool\//;

/** The headers that place a request to `origin` in the current scope. */
export function scopeHeaders(
  origin: string,
  scope = currentScope(),
  path = "",
): [name: string, value: string][] {
  const { proxy, tagsLoopback } = scope;
  if (!(proxy || tagsLoopback) || !URL.canParse(origin)) return [];
  if (!proxy) return isLoopback(new URL(origin).hostname) ? placingHeaders(scope) : [];
  // Secrets go only where the proxy is sure to get them. A client may go round it to an intercepted host.
  if (!sameOrigin(origin, proxy))
    return isInterceptedHere(new URL(origin), process.env) ? placingHeaders(scope) : [];
  // The proxy's own routes get their secrets in the body, and the search would slow each test.
  return [...placingHeaders(scope), ...(OWN_ROUTE.test(path) ? [] : newSecretsHeader())];
}

function placingHeaders({ runId, tag, evaluation }: Scope): [name: string, value: string][] {
  const headers = Object.entries({
    "x-respool-run": runId,
    "x-respool-tag": tag,
    [EVALUATION_HEADER]: evaluation,
  });
  return headers.filter((header): header is [string, string] => Boolean(header[1]));
}

/** Runs `fn` so that its requests to the proxy carry the scope, laid over the current one. */
export function withScope<T>(scope: Scope, fn: () => T): T {
  processWide("marksFetch", markFetchRequests);
  processWide("marksChildren", () => markChildren(currentScope));
  return scopes.storage.run({ proxy: process.env.RESPOOL_URL, ...currentScope(), ...scope }, fn);
}

/** As `withScope`, for a test's run, which must not lose the requests of `node:http` either. */
export function withRunScope<T>(scope: Scope, fn: () => T): T {
  processWide("marksNodeHttp", markNodeHttpRequests);
  return withScope(scope, fn);
}

/** Sets the scope of the calls that have none of their own, and from then on marks `node:http` requests too. */
export function setAmbientScope(scope: Scope | undefined): void {
  processWide("marksFetch", markFetchRequests);
  processWide("marksNodeHttp", markNodeHttpRequests);
  scopes.ambient = scope;
}
