// Where the app would send a provider's calls if there were no proxy.

import { basename, dirname, relative, resolve, sep } from "node:path";
import { mapValues } from "../core/collections.js";
import { RespoolError } from "../core/errors.js";
import { isLoopback, portOf } from "../core/http/hosts.js";
import { printable } from "../core/printable.js";
import type { Environment } from "../core/provider.js";
import { type DotenvFile, expanded, layersOf } from "./dotenv.js";
import { isPackage } from "./project.js";
import { isUpstreamUrl } from "./schema.js";

export const SERVE_PORT = 4141;

/** LangChain, LlamaIndex and LiteLLM read the second. */
export const OPENAI_VARIABLES = ["OPENAI_BASE_URL", "OPENAI_API_BASE"];

/** What the app may take its variables from. */
export interface AppSources {
  shell: Environment;
  files: DotenvFile[];
  /** The folders that loaders look in, nearest first. */
  folders: string[];
  /** The paths of the files that the app is known to load, weakest first. */
  loaded?: string[];
  /** The app's command, which may name the folder that the app is in. */
  command?: string[];
  /** How the proxy that is being set up will be addressed. */
  own?: { port?: number; hosts: string[] };
  /** The port of this project's `respool serve`. */
  servePort?: number;
}

/** One answer to where an upstream is. There are several when it is unknown which `.env` files the app loads. */
export interface PossibleBase {
  /** It is absent when the app would use the provider's own address. It may be no URL at all. */
  url?: string;
  variable: string;
  /** The file that gives this answer, or "the environment". */
  source: string;
  /** What the app has loaded from files if this answer is right. A call's key may be among it. */
  loaded: Environment;
  /** An unlikely answer counts only when a call's key speaks for it. */
  isLikely: boolean;
  /** Its file is one that no loader finds from the working directory. */
  isAside?: boolean;
}

/** The proxies that this process started, each with the variables from before they were pointed at it. */
const earlierShells = new Map<string, Environment>();

export function rememberProxy(url: string, shell: Environment): void {
  const before = withoutOwnProxies(shell);
  // A port that no variable names any more may be given to another server.
  for (const origin of earlierShells.keys())
    if (!Object.values(shell).some((value) => value?.startsWith(origin))) earlierShells.delete(origin);
  earlierShells.set(new URL(url).origin, before);
}

function withoutOwnProxies(shell: Environment): Environment {
  const earlier = (name: string, value = ""): string | undefined => {
    const before = earlierShells.get(/^http:\/\/[^/]+/.exec(value)?.[0] ?? "");
    return before ? before[name] : value;
  };
  return mapValues(shell, (value, name) => earlier(name, value));
}

type IsSkipped = (url: string | undefined) => boolean;

function isAt(text: string | undefined, port: number | undefined, hosts: string[] = []): boolean {
  if (!text || !isUpstreamUrl(text)) return false;
  const url = new URL(text);
  return portOf(url) === port && (isLoopback(url.hostname) || hosts.includes(url.hostname));
}

/** `.env.test.local` is for the stage `test`. `.env` and `.env.local` are for every stage, which is written "". */
const stageOf = ({ path }: DotenvFile): string => basename(path).replace(/^\.env\.?|\.?local$/g, "");

/** Whether the command names the file, or something in its folder, as `python backend/app.py` does for backend/.env. */
function isNamedBy({ command = [], folders }: AppSources, { path }: DotenvFile): boolean {
  const place = folders.includes(dirname(path)) ? path : dirname(path);
  const words = command.flatMap((word) => word.split(/[\s=]/));
  return words.some((word) => (resolve(word) + sep).startsWith(place + sep));
}

/** Lists the answers of the `.env` files, of which the app may load any, or none. */
function basesInFiles(variables: string[], sources: AppSources, isSkipped: IsSkipped): PossibleBase[] {
  const { shell, folders, loaded = [] } = sources;
  const files = sources.files.filter(({ isAside }) => !isAside);
  const basesOf = (layers: DotenvFile[]): PossibleBase[] => {
    const entries = layers.flatMap((layer) => Object.entries(layer.variables));
    const all = expanded(Object.fromEntries(entries.filter(([, value]) => !isSkipped(value))), shell);
    const named = variables.filter((name) => all[name] && !isSkipped(all[name]));
    return (named.length > 0 ? named : variables.slice(0, 1)).map((variable) => {
      const file = layers.findLast((layer) => variable in layer.variables) ?? layers.at(-1);
      const source = file ? relative(".", file.path) : "the environment";
      return {
        url: named.length > 0 ? all[variable] : undefined,
        variable,
        source,
        loaded: all,
        isLikely: true,
      };
    });
  };
  const certain = basesOf(loaded.flatMap((path) => files.filter((file) => file.path === path)));
  if (certain.some(({ url }) => url)) return certain;

  const isLocalStage = (stage: string): boolean =>
    ["", "dev", "development", "test", "testing", shell.NODE_ENV].includes(stage);
  const depthOf = (file: DotenvFile): number => folders.indexOf(dirname(file.path));
  const urlFiles = files.filter((file) => basesOf([file]).some(({ url }) => url));
  const isOverruled = (file: DotenvFile): boolean =>
    files.some(({ path }) => path === `${file.path}.local`) ||
    urlFiles.some((other) => {
      if (stageOf(other) !== "") return false;
      const isForProduction = /^prod(uction)?$/.test(stageOf(file)) && !isLocalStage(stageOf(file));
      return depthOf(other) < depthOf(file) || isForProduction;
    });
  const bases = files.flatMap((file) =>
    basesOf(layersOf(file, files)).map((base) => ({
      ...base,
      // A file for one stage that says nothing of this upstream is probably about something else.
      isLikely: !isOverruled(file) && (base.url !== undefined || stageOf(file) === ""),
    })),
  );
  // Nothing says that the app loads a file for another stage, or one from outside its package.
  const packageDepth = folders.findIndex(isPackage);
  const isAnyLoaded = urlFiles.some(
    (file) => isLocalStage(stageOf(file)) && (packageDepth === -1 || depthOf(file) <= packageDepth),
  );
  const keyVariable = variables[0]?.replace(/(BASE_URL|ENDPOINT)$/, "API_KEY") ?? "";
  const aside = sources.files
    .filter(({ isAside }) => isAside)
    .flatMap((file) =>
      basesOf(layersOf(file, sources.files)).map((base) => ({
        ...base,
        isAside: true,
        // A gateway with a key of its own is known by that key. One without may be meant for any key.
        isLikely: base.url !== undefined && (!base.loaded[keyVariable] || isNamedBy(sources, file)),
      })),
    );
  return [...bases, ...(isAnyLoaded ? [] : basesOf([])), ...aside];
}

function basesWithout(variables: string[], sources: AppSources, isSkipped: IsSkipped): PossibleBase[] {
  const inShell = variables.flatMap((variable) => {
    const url = sources.shell[variable]?.trim();
    return url && !isSkipped(url)
      ? { url, variable, source: "the environment", loaded: {}, isLikely: true }
      : [];
  });
  // A loader keeps a variable that is set already.
  if (inShell[0]?.variable === variables[0]) return inShell;
  const inFiles = basesInFiles(variables, sources, isSkipped);
  if (inShell.length === 0) return inFiles;
  return [
    ...inShell,
    ...inFiles.filter(
      ({ url, variable, isLikely, isAside }) => url && variable === variables[0] && (isLikely || !isAside),
    ),
  ].map((base) => ({ ...base, loaded: {} }));
}

/** `variables` are those that name one upstream, the usual one first. */
export function possibleBases(variables: string[], given: AppSources): PossibleBase[] {
  const sources = { ...given, shell: withoutOwnProxies(given.shell) };
  const isSelf: IsSkipped = (url) => isAt(url, sources.own?.port, sources.own?.hosts);
  const isProxy: IsSkipped = (url) => isSelf(url) || isAt(url, sources.servePort ?? SERVE_PORT);
  // A variable may still hold what `serve` printed. If nothing else names the API, only that proxy knows where it is.
  const pastProxies = basesWithout(variables, sources, isProxy);
  const isNamed = pastProxies.some(({ url, isLikely }) => url && isLikely);
  return isNamed ? pastProxies : basesWithout(variables, sources, isSelf);
}

const addressOf = ({ url = "" }: PossibleBase): string => url.replace(/\/+$/, "");

/** A key that a file holds shows that the app has loaded that file. */
function fittingKeys(bases: PossibleBase[], keys: string[]): PossibleBase[] {
  const namesOfKey = ({ loaded }: PossibleBase): string[] =>
    Object.keys(loaded).filter((name) => loaded[name] && keys.includes(loaded[name]));
  const withKey = bases.filter((base) => namesOfKey(base).length > 0);
  if (withKey.length === 0) return bases;
  // A key that another part of the project pairs with a gateway must not go elsewhere, even if a nearer file has it too.
  if (withKey.some(({ url }) => url))
    return withKey.map((base) => (base.isAside && base.url ? { ...base, isLikely: true } : base));
  // The app may also have loaded a file that has a URL and no key of its own.
  const names = withKey.flatMap(namesOfKey);
  const withUrl = bases.filter(
    ({ url, loaded, isLikely }) => url && isLikely && !names.some((name) => loaded[name]),
  );
  return [...withKey.map((base) => ({ ...base, isLikely: true })), ...withUrl];
}

/** The answers that remain for a call with these keys, one for each address. */
export function remainingBases(bases: PossibleBase[], keys: string[] = []): PossibleBase[] {
  const fitting = fittingKeys(bases, keys);
  const likely = fitting.filter(({ isLikely }) => isLikely);
  const remaining = likely.length > 0 ? likely : fitting;
  return remaining.filter(
    (base, index) => remaining.findIndex((other) => addressOf(other) === addressOf(base)) === index,
  );
}

export const isUsable = (url: string | undefined): url is string =>
  url !== undefined && isUpstreamUrl(url) && !/\$[{(A-Z]/.test(url);

/** The base URL for a live call with these keys. It throws rather than guess. `setting` would settle the question. */
export function chooseBase(bases: PossibleBase[], keys: string[], setting?: string): string | undefined {
  const remaining = remainingBases(bases, keys);
  const refuse = (cause: string): RespoolError =>
    new RespoolError(
      "unknown_upstream",
      printable(
        `Nothing was sent: ${cause}. Set ${remaining[0]?.variable} to the API's http(s) URL where respool starts${setting ? `, or give it as ${setting} in the config` : ""}.`,
      ),
    );
  const [first, second] = remaining;
  if (second) {
    const described = remaining.map(({ url, variable, source }) =>
      url
        ? `${variable} in ${source} names ${isUsable(url) ? new URL(url).host : "no URL"}`
        : `${source} has no ${variable}`,
    );
    throw refuse(`respool cannot tell which host the app means, as ${described.join(", and ")}`);
  }
  if (first?.url === undefined || isUsable(first.url)) return first?.url;
  throw refuse(`${first.variable} in ${first.source} is no http(s) URL without a user name`);
}
