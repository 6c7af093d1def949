// The files that run first in each Node process of the app. The build writes them.
//
// They are CommonJS, for `--require`. With any `--import`, Node would load the app itself as it loads ES modules, which
// refuses a main file such as `app.jsx` and changes the order of a CommonJS app's first callbacks.
import { fileURLToPath } from "node:url";
import type { Environment, Provider } from "../core/provider.js";
import { PROVIDERS } from "../dialects/index.js";
import { divertingSource } from "./divert-fetch.js";

// Every copy of this code, bundled or not, is two folders below the package.
const urlOf = (name: string): string => new URL(`../../dist/preloads/${name}.cjs`, import.meta.url).href;

export const INTERCEPT_PRELOAD = urlOf("intercept");

type Job = "equip" | "hide" | "divert";

export const preloadOf = ({ name }: Provider, job: Job): string => urlOf(`${name}-${job}`);

/** The source of each provider's preloads, by the URL of its file. */
export function providerPreloads(): Map<string, string> {
  const sources = new Map<string, string>();
  for (const provider of PROVIDERS) {
    const { name, preload, hiddenFrom, fetchedAt, urlVariable } = provider;
    if (preload) sources.set(preloadOf(provider, "equip"), `(${preload})(require)`);
    if (hiddenFrom) sources.set(preloadOf(provider, "hide"), `(${hiddenFrom.hide})()`);
    if (fetchedAt) sources.set(preloadOf(provider, "divert"), divertingSource(fetchedAt, urlVariable, name));
  }
  return sources;
}

/** Node splits NODE_OPTIONS at spaces, and reads backslashes as escapes only between double quotes. */
const quoted = (path: string): string => (/[ "]/.test(path) ? `"${path.replace(/["\\]/g, "\\$&")}"` : path);

/** Adds the preloads that NODE_OPTIONS does not have yet. */
export function preloading(urls: string[], { NODE_OPTIONS = "" }: Environment): Record<string, string> {
  const options = urls
    .map((url) => `--require=${quoted(fileURLToPath(url))}`)
    .filter((option) => !NODE_OPTIONS.includes(option));
  return options.length > 0 ? { NODE_OPTIONS: [NODE_OPTIONS, ...options].join(" ").trim() } : {};
}
