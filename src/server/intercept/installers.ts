// Installing a package is no part of what a test replays, so it may go live in every mode.

import type { IncomingMessage } from "node:http";
import { isListed } from "../../core/http/hosts.js";
import type { Caller } from "../../core/http/interception.js";
import type { Environment } from "../../core/provider.js";

/** uv has no proxy variable of its own, but it gives its name when it asks for a tunnel. */
const NAMES_ITSELF = /^(uv|pip)\//;

/** Whether the request is an installer's own, in which case it does not matter where its registry is. */
export const isFromInstaller = ({ headers }: IncomingMessage, { isInstaller }: Caller): boolean =>
  Boolean(isInstaller) || NAMES_ITSELF.test(headers["user-agent"] ?? "");

const PUBLIC_REGISTRIES = [
  "registry.npmjs.org",
  "*.yarnpkg.com",
  "pypi.org",
  "files.pythonhosted.org",
  "jsr.io",
  "npm.jsr.io",
  "proxy.golang.org",
  "sum.golang.org",
];
const REGISTRY_VARIABLE = /^((npm|bun|yarn|corepack)_.*registry(_server)?|(pip|uv)_.*index(_url)?|goproxy)$/i;

/** Some installers cannot be told from the app, such as Bun, Deno, Go and Corepack. Their registries stay open. */
export function isRegistry(url: URL, env: Environment): boolean {
  const named = Object.entries(env)
    .flatMap(([name, value]) => (REGISTRY_VARIABLE.test(name) && value?.match(/https?:\/\/[^\s,|]+/g)) || [])
    .filter((text) => URL.canParse(text));
  return isListed(PUBLIC_REGISTRIES, url) || named.some((text) => new URL(text).host === url.host);
}
