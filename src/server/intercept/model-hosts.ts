// Which addresses are an upstream's. A refused call to one of them fails its run.

import { type UpstreamSettings, upstreamUrls } from "../../config/upstreams.js";
import { isThisMachine, portOf } from "../../core/http/hosts.js";

const hostOf = (url: URL): string => url.hostname.replace(/\.$/, "");

/** Every name of this machine leads to the same server. */
const addressOf = (url: URL): string => `${isThisMachine(url.hostname) ? "" : hostOf(url)}:${portOf(url)}`;

export const isUpstreamAddress = (url: URL, settings: UpstreamSettings): boolean =>
  upstreamUrls(settings).some((upstream) => addressOf(upstream) === addressOf(url));
