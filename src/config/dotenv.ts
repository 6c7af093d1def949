// The variables that an app may load by itself, and that the proxy's own environment therefore lacks.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parse } from "dotenv";
import { filterEntries, mapValues } from "../core/collections.js";
import { hasCode, messageOf, RespoolError } from "../core/errors.js";
import type { Environment } from "../core/provider.js";
import { filesBelow } from "./dotenv-search.js";
import type { Project } from "./project.js";

export interface DotenvFile {
  path: string;
  /** No loader finds it from the working directory, so it may as well belong to another part of the project. */
  isAside: boolean;
  /** As Node's loaders read them: a value without quotes ends at its first `#`. */
  variables: Environment;
  /** As Python and shells read them: only a `#` after a space starts a comment. */
  uncutVariables: Environment;
}

/** No app loads such a file, and its values are placeholders. */
const EXAMPLE = /(^|[._-])(examples?|samples?|templates?|tmpl|tpl|dist|schema)([._-]|$)/i;

/** A file that the user may not open is one that their app cannot load. */
const NOT_LOADABLE = ["ENOENT", "ENOTDIR", "EACCES", "ELOOP"];

function readIfLoadable<T>(path: string, read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, ...NOT_LOADABLE)) return undefined;
    throw new RespoolError(
      "bad_config",
      `Cannot read ${path} for base URLs and secrets: ${messageOf(error)}. Mend it, or move it away.`,
    );
  }
}

function textOf(path: string): string | undefined {
  // `.env` is also a usual name for a Python environment's folder.
  if (!statSync(path).isFile()) return undefined;
  const bytes = readFileSync(path);
  // Windows PowerShell writes UTF-16, and starts it with one of these marks.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  return new TextDecoder(encoding).decode(bytes);
}

function parseUncut(text: string): Environment {
  const parsed = parse(text.replace(/(?<=[^\s"'])#/g, "\0"));
  return mapValues(parsed, (value) => value.replaceAll("\0", "#"));
}

const isEnvFile = (name: string): boolean => /^\.env|\.env$/.test(name) && !EXAMPLE.test(name);

/** Every `.env*` file in the project's folders, and every env file below its root. `named` are the paths of further files that the app is known to load. */
export function readDotenvFiles({ root, folders }: Project, named: string[] = []): DotenvFile[] {
  const found = folders.flatMap((folder) =>
    (readIfLoadable(folder, () => readdirSync(folder)) ?? [])
      .filter((name) => name.startsWith(".env") && !EXAMPLE.test(name))
      .sort()
      .map((name) => join(folder, name)),
  );
  const onTheWay = new Set([...found, ...named]);
  return [...new Set([...onTheWay, ...filesBelow(root, isEnvFile)])].flatMap((path) => {
    const text = readIfLoadable(path, () => textOf(path));
    if (text === undefined) return [];
    return { path, isAside: !onTheWay.has(path), variables: parse(text), uncutVariables: parseUncut(text) };
  });
}

const REFERENCE = /\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)/g;

/**
 * Fills in `${NAME}`, `${NAME:-default}` and `$NAME`. A reference to an unknown name stays, so that half an address is
 * not taken for a whole one. dotenv-expand is not used because it also runs the commands in `$(…)`.
 */
export function expanded(variables: Environment, shell: Environment): Environment {
  const fill = (text: string, open: string[]): string =>
    text.replace(REFERENCE, (reference, braced?: string, fallback?: string, bare?: string) => {
      const name = braced ?? bare ?? "";
      const inFile = Object.hasOwn(variables, name) && !open.includes(name) && variables[name];
      const inShell = Object.hasOwn(shell, name) && shell[name];
      return inShell || (inFile && fill(inFile, [...open, name])) || (fallback ?? reference);
    });
  return mapValues(variables, (value = "", name) => fill(value, [name]));
}

/** The files that a loader reads for `file`, weakest first. For `.env.test` they are `.env`, `.env.local` and itself. */
export function layersOf(file: DotenvFile, files: DotenvFile[]): DotenvFile[] {
  const name = basename(file.path);
  const below = name.endsWith(".env") ? [] : [".env", ".env.local", name.replace(/\.local$/, "")];
  const paths = new Set([...below.map((other) => join(dirname(file.path), other)), file.path]);
  return [...paths].flatMap((path) => files.filter((other) => other.path === path));
}

/** Every way in which a loader may read the files. A password is a secret in each. */
export const readingsOf = (files: DotenvFile[], shell: Environment): Environment[] =>
  files.flatMap((file) =>
    (["variables", "uncutVariables"] as const).flatMap((reading) => {
      const layered = Object.assign({}, ...layersOf(file, files).map((layer) => layer[reading]));
      return [file[reading], expanded(layered, shell)].map(withoutReferences);
    }),
  );

/** `${DB_PASSWORD}` only names a secret. */
const withoutReferences = (variables: Environment): Environment =>
  filterEntries(variables, (value = "") => !/^\$(\{.*\}|[A-Z_]+)$/.test(value));

/** The files that a command such as `node --env-file=staging.env app.js` names. */
export const envFilesOf = (command: string[]): string[] =>
  command.flatMap((word, index) => {
    const [flag = "", value = command[index + 1]] = word.split(/=(.*)/s);
    return /^--env-file(-if-exists)?$/.test(flag) && value ? value : [];
  });
