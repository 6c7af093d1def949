import { healthOf } from "../../client/current-run.js";
import { isUsable, SERVE_PORT } from "../../config/base-urls.js";
import type { UpstreamSettings } from "../../config/upstreams.js";
import { isLoopback, portOf } from "../../core/http/hosts.js";

/** Where a call to `url` ends up. It is undefined for the provider's own address. */
async function pastProxy(url: string | undefined, upstream: string | undefined): Promise<string | undefined> {
  if (!isUsable(url) || !isLoopback(new URL(url).hostname)) return url;
  const name = /\/u\/([^/]+)/.exec(url)?.[1];
  // A proxy serves every upstream but the default one below `/u/`.
  if (upstream && !name) return url;
  const health = await healthOf(url.replace(/\/u\/.*/, ""));
  if (!health) return portOf(new URL(url)) === SERVE_PORT ? undefined : url;
  if (!name) return health.upstream;
  return health.providerUrls?.[name]?.replace(/\/v1$/, "") ?? (health.upstreams?.[name] || undefined);
}

/** A variable may name a respool proxy, which would answer from recordings. Its upstream is asked in its place. */
export async function pastProxies<T extends UpstreamSettings>(settings: T): Promise<T> {
  const possible = new Map(settings.possible);
  for (const [name, bases] of possible)
    possible.set(
      name,
      await Promise.all(bases.map(async (base) => ({ ...base, url: await pastProxy(base.url, name) }))),
    );
  return { ...settings, possible };
}
