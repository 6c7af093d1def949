// Which addresses are a model's. A refused call to one of them fails its run.

import { type UpstreamSettings, upstreamUrls } from "../../config/upstreams.js";
import { isThisMachine, portOf } from "../../core/http/hosts.js";
import { loadPriceList } from "../../core/prices.js";
import { PROVIDERS } from "../../dialects/index.js";

/** The price list tells some providers by a path too, and a tunnel shows only the host. */
const SERVES_ONLY_MODELS = /^router\.huggingface\.co$/;
/** The price list takes all of googleapis.com for Google's models, but its storage and telemetry are there too. */
const OTHER_GOOGLE_API = /^(?!.*(generativelanguage|aiplatform)).*googleapis\.com$/;

const hostOf = (url: URL): string => url.hostname.replace(/\.$/, "");

/** Every name of this machine leads to the same server. */
const addressOf = (url: URL): string => `${isThisMachine(url.hostname) ? "" : hostOf(url)}:${portOf(url)}`;

export const isUpstreamAddress = (url: URL, settings: UpstreamSettings): boolean =>
  upstreamUrls(settings).some((upstream) => addressOf(upstream) === addressOf(url));

export function isProviderHost(url: URL): boolean {
  const host = hostOf(url);
  if (PROVIDERS.some(({ hosts }) => hosts.test(host)) || SERVES_ONLY_MODELS.test(host)) return true;
  if (OTHER_GOOGLE_API.test(host)) return false;
  return loadPriceList().findProvider({ providerApiUrl: `https://${host}/` }) !== undefined;
}
