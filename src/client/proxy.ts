// Finding and calling a proxy. Every Vitest worker loads this, so it imports little.

import { subscribe } from "node:diagnostics_channel";
import { text } from "node:stream/consumers";
import type { Config } from "../config/schema.js";
import type { ServedProvider } from "../config/upstreams.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { http } from "../core/http/node-http.js";
import { asObject, asString, parseJson } from "../core/json/values.js";
import { sameOrigin, scopeHeaders } from "./scope.js";

// Not `fetch`: tests stub it, and loading it would slow every test file that has no use for it.
const plain = { request: http.request, agent: new http.Agent({ keepAlive: true }) };

function send(
  url: URL,
  body?: string,
  signal?: AbortSignal,
  waiting?: "unref",
): Promise<{ status?: number; reply: string }> {
  const { request, agent } =
    url.protocol === "https:" ? { ...process.getBuiltinModule("node:https"), agent: undefined } : plain;
  const headers = { "content-type": "application/json", ...Object.fromEntries(scopeHeaders(url.origin)) };
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: body ? "POST" : "GET", headers, agent, signal }, (response) =>
      text(response).then((reply) => resolve({ status: response.statusCode, reply }), reject),
    );
    sent.on("error", (error: NodeJS.ErrnoException) => {
      // The proxy closed this idle connection while a tool or a test kept the process too busy to notice.
      if (sent.reusedSocket && error.code === "ECONNRESET") resolve(send(url, body, signal, waiting));
      else reject(error);
    });
    if (waiting) sent.on("socket", (socket) => socket.unref());
    sent.end(body);
  });
}

/**
 * Calls one of the proxy's own routes: a POST when there is a body. `proxy` is its URL without `/v1`.
 * With `unref` the wait for the reply does not keep the process alive.
 */
export async function callProxy<T>(
  proxy: string,
  route: string,
  body?: object,
  waiting?: "unref",
): Promise<T> {
  const url = new URL(`${proxy}/_respool/${route}`);
  const { status, reply } = await send(url, JSON.stringify(body), undefined, waiting).catch(
    (error: unknown) => {
      throw new RespoolError(
        "proxy_unreachable",
        `Cannot reach respool at ${url.origin}: ${messageOf(error)}. Start it, or unset RESPOOL_URL. ` +
          "If a mock blocks the network, let that address through.",
      );
    },
  );
  if (status === 200) return JSON.parse(reply);
  const error = asObject(asObject(parseJson(reply))?.error);
  const code = asString(error?.code)?.replace(/^respool_/, "") ?? "internal";
  throw new RespoolError(code, asString(error?.message) ?? reply, status);
}

export interface ProxyAddress {
  /** The proxy's URL, with its token if it has one. */
  root: string;
  /** `root` with the session or run, and the caller's tag. Tools are recorded here. */
  url: string;
  /** For a model's client. It ends in `/v1`. */
  baseURL: string;
}

const URL_PARTS = /^((.*?)(?:\/[sr]\/[^/]+)?(?:\/c\/[^/]+)?)(\/u\/[^/]+)?(?:\/v1)?\/?$/s;
const LOOPBACK_ROOT = /^https?:\/\/(127(\.\d+){3}|localhost|\[::1\])(:\d+)?(\/t\/[^/]+)?$/i;

function parseAddress(given = ""): ProxyAddress {
  const [, url = "", root = "", upstream = ""] = URL_PARTS.exec(given) ?? [];
  return { root, url, baseURL: `${url}${upstream}/v1` };
}

/** The proxy that the vitest plugin or `respool run` has put around this code. */
export function announcedProxy(announced = process.env.RESPOOL_URL): ProxyAddress | undefined {
  if (!announced) return undefined;
  const [own, models] = [parseAddress(announced), parseAddress(process.env.OPENAI_BASE_URL)];
  // The app may have moved its model calls to a session of its own, and its tools go with them.
  if (models.root === announced) return models;
  return sameOrigin(own.root, models.root) ? { ...own, baseURL: models.baseURL } : own;
}

/** What a proxy says of itself. */
export type Health = Pick<Config, "upstream" | "upstreams"> & {
  respool?: number;
  providers?: ServedProvider[];
};

const HEALTH_TIMEOUT_MS = 10_000;
const healthByRoot = new Map<string, Promise<Health | undefined>>();

/** Undefined when the server at `baseURL` is not a respool. A server that answered is not asked again. */
export function healthOf(baseURL: string): Promise<Health | undefined> {
  const { root } = parseAddress(baseURL);
  const ask = async (): Promise<Health | undefined> => {
    const url = new URL(`${root}/_respool/health`);
    const { reply } = await send(url, undefined, AbortSignal.timeout(HEALTH_TIMEOUT_MS));
    const health = asObject(parseJson(reply));
    return health?.respool === undefined ? undefined : (health as Health);
  };
  const health = healthByRoot.get(root) ?? ask().catch(() => void healthByRoot.delete(root));
  healthByRoot.set(root, health);
  return health;
}

/** The parts of a base URL that could lead to a proxy on this machine. */
export function loopbackAddress(baseURL = process.env.OPENAI_BASE_URL): ProxyAddress | undefined {
  const address = parseAddress(baseURL);
  return LOOPBACK_ROOT.test(address.root) && baseURL?.startsWith(address.baseURL) ? address : undefined;
}

const isProxyByRoot = new Map<string, boolean>();
let isWatching = false;

/** Learns from the headers of model replies whether a proxy sent them, which saves `localProxy` a request. */
export function watchModelReplies(): void {
  if (isWatching || !loopbackAddress()) return;
  isWatching = true;
  subscribe("undici:request:headers", (message) => {
    const { request, response } = message as {
      request: { origin: string | URL; path: string };
      response: { statusCode: number; headers: unknown };
    };
    const baseURL = process.env.OPENAI_BASE_URL;
    const url = `${String(request.origin).replace(/\/$/, "")}${request.path}`;
    // Not every error of the proxy's carries the header.
    if (!baseURL || !url.startsWith(baseURL) || response.statusCode !== 200) return;
    if (!Array.isArray(response.headers)) return;
    const isProxy = response.headers.some((field) => String(field) === "x-respool");
    isProxyByRoot.set(parseAddress(baseURL).root, isProxy);
  });
}

/** Under `respool serve` the app has only a base URL, which could also be a local model server or a mock. */
export async function localProxy(baseURL?: string): Promise<ProxyAddress | undefined> {
  const address = loopbackAddress(baseURL);
  return address && (isProxyByRoot.get(address.root) ?? (await healthOf(address.root))) ? address : undefined;
}
