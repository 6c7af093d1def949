import { currentScope } from "../client/scope.js";
import { loadConfigFile } from "../config/file.js";
import type { Config } from "../config/schema.js";
import { isLoopback } from "../server/guard.js";

/** What a proxy says of itself. Where it lists no upstreams, the config file stands in. */
export type Health = Pick<Config, "upstream" | "upstreams"> & { respool?: number };

const configs = new Map<string, Promise<Config>>();
const healths = new Map<string, Promise<Health | undefined>>();

export function projectConfig(): Promise<Config> {
  const [root, named] = [process.cwd(), process.env.RESPOOL_CONFIG || undefined];
  const key = JSON.stringify([root, named]);
  const config = configs.get(key) ?? loadConfigFile(root, named);
  configs.set(key, config);
  return config;
}

export const sameOrigin = (a: string, b: string): boolean =>
  URL.canParse(a) && URL.canParse(b) && new URL(a).origin === new URL(b).origin;

/** The base URL of the proxy that the vitest plugin or `respool run` has put around this code. */
export function announcedProxy(): string | undefined {
  const { RESPOOL_URL, OPENAI_BASE_URL = "" } = process.env;
  const root = currentScope().proxy || RESPOOL_URL;
  if (!root) return undefined;
  // The app may have moved to a session of its own.
  return sameOrigin(root, OPENAI_BASE_URL) ? OPENAI_BASE_URL : root.replace(/(\/v1)?\/?$/, "/v1");
}

/** Nothing when the server at `baseURL` is not a respool. */
export function healthOf(baseURL: string): Promise<Health | undefined> {
  const ask = async (): Promise<Health | undefined> => {
    const url = baseURL.replace(/(\/v1)?\/?$/, "/_respool/health");
    const reply = await fetch(url, { signal: AbortSignal.timeout(10_000) });
    const health = (await reply.json().catch(() => undefined)) as Health | undefined;
    return health?.respool === undefined ? undefined : health;
  };
  const health = healths.get(baseURL) ?? ask().catch(() => void healths.delete(baseURL));
  healths.set(baseURL, health);
  return health;
}

/** Under `respool serve` there is only a base URL, which might as well be a local model server. */
export const isLocalProxy = async (baseURL = ""): Promise<boolean> =>
  URL.canParse(baseURL) && isLoopback(new URL(baseURL).hostname) && (await healthOf(baseURL)) !== undefined;
