import { credentialsIn } from "../core/request.js";
import type { Settings } from "./settings.js";
export type UpstreamSettings = Pick<Settings, "upstream" | "upstreams">;

export const upstreamUrls = ({ upstream, upstreams = {} }: UpstreamSettings): URL[] =>
  [upstream, ...Object.values(upstreams)].map((url) => new URL(url));

export const upstreamCredentials = (settings: UpstreamSettings): string[] =>
  upstreamUrls(settings).flatMap((url) => credentialsIn(url.searchParams));

/** Without its query, which may hold a key. */
export const shownUrl = (url: URL): string => url.origin + url.pathname;
