// Finds the proxy around this code, and the run that its calls join.

import { subscribe } from "node:diagnostics_channel";
import type { Config } from "../config/schema.js";
import type { ServedProvider } from "../config/upstreams.js";
import { asObject, parseJson } from "../core/json/values.js";
import { send } from "./proxy.js";
import { currentScope, sameOrigin } from "./scope.js";

export interface RunAddress {
  /** The proxy's URL, with its token if it has one. */
  root: string;
  /** `root` with the session or run, and the caller's tag. Tools are recorded here. */
  url: string;
  /** For a model's client. It ends in `/v1`. */
  baseURL: string;
  /** The run that a test or a harness has put around this code. Requests to `url` name it in a header. */
  testRun?: { proxy: string; id: string };
}

const URL_PARTS = /^((.*?)(?:\/[sr]\/[^/]+)?(?:\/c\/[^/]+)?)(\/u\/[^/]+)?(?:\/v1)?\/?$/s;
const LOOPBACK_ROOT = /^https?:\/\/(127(\.\d+){3}|localhost|\[::1\])(:\d+)?(\/t\/[^/]+)?$/i;

function parseAddress(given = ""): RunAddress {
  const [, url = "", root = "", upstream = ""] = URL_PARTS.exec(given) ?? [];
  return { root, url, baseURL: `${url}${upstream}/v1` };
}

function announcedAddress(announced: string): RunAddress {
  const [own, models] = [parseAddress(announced), parseAddress(process.env.OPENAI_BASE_URL)];
  // The app may have moved its model calls to a session of its own, and its tools go with them.
  if (models.root === announced) return models;
  return sameOrigin(own.root, models.root) ? { ...own, baseURL: models.baseURL } : own;
}

/** The part of `currentRun` that needs no request: what a test, a harness or `respool run` has announced. */
export function announcedRun(): RunAddress | undefined {
  const { proxy, runId } = currentScope();
  const announced = process.env.RESPOOL_URL || proxy;
  if (!announced) return undefined;
  return { ...announcedAddress(announced), testRun: proxy && runId ? { proxy, id: runId } : undefined };
}

/** What a proxy says of itself. */
export type Health = Pick<Config, "upstream" | "upstreams"> & {
  respool?: number;
  providers?: ServedProvider[];
  providerUrls?: Record<string, string>;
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
export function loopbackAddress(baseURL = process.env.OPENAI_BASE_URL): RunAddress | undefined {
  const address = parseAddress(baseURL);
  return LOOPBACK_ROOT.test(address.root) && baseURL?.startsWith(address.baseURL) ? address : undefined;
}

const isProxyByRoot = new Map<string, boolean>();
let isWatching = false;

/** Learns from the headers of model replies whether a proxy sent them, which saves `currentRun` a request. */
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

/** Where this code's calls go. Undefined when there is no proxy around it. */
export async function currentRun(baseURL?: string): Promise<RunAddress | undefined> {
  const announced = announcedRun();
  if (announced) return announced;
  // Under `respool serve` the app has only a base URL, which could also be a local model server or a mock.
  const address = loopbackAddress(baseURL);
  return address && (isProxyByRoot.get(address.root) ?? (await healthOf(address.root))) ? address : undefined;
}
