import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { messageOf, orNothing } from "../../core/errors.js";
import { MANIFEST_FILE, parseFileName } from "../../store/names.js";
import { badCassette } from "./limits.js";

const EXTENSION = /(?<=.)(\.(ya?ml|jsonl?|ndjson|har)(\.(gz|zz))?|\.(gz|zz))$/i;

interface Source {
  path: string;
  name: string;
}

const nameFrom = (path: string): string => path.split(sep).join("/").replace(EXTENSION, "");

/** A path that cannot be read counts as a file. Reading it will say what is wrong, and the others still get their turn. */
const isFolder = (path: string): boolean => orNothing(() => statSync(path).isDirectory()) ?? false;

function* cassettesBelow(folder: string): Generator<string> {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const entry of entries.filter(({ name }) => !/^(\.|node_modules$)/.test(name))) {
    const isOurs = entry.name === MANIFEST_FILE || parseFileName(entry.name);
    if (entry.isDirectory()) yield* cassettesBelow(join(folder, entry.name));
    else if (EXTENSION.test(entry.name) && !isOurs) yield join(folder, entry.name);
  }
}

function sourcesIn(path: string): Source[] {
  if (!isFolder(path)) return [{ path, name: nameFrom(basename(path)) }];
  let found: string[];
  try {
    found = [...cassettesBelow(path)];
  } catch (error) {
    throw badCassette(`Cannot list ${path}: ${messageOf(error)}`, "Check its permissions.");
  }
  if (found.length === 0)
    throw badCassette(
      `${path} holds no .yaml, .yml, .json, .jsonl, .har or .gz file to import`,
      "Check the path. respool's own recordings need no import.",
    );
  return found.map((file) => ({ path: file, name: nameFrom(relative(path, file)) }));
}

function grouped(sources: Source[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const { name, path } of sources) groups.get(name)?.push(path) ?? groups.set(name, [path]);
  return groups;
}

/** Namesakes are different tests, so each takes its path from the folder that they share. */
function toldApart(name: string, paths: string[]): Source[] {
  const folders = paths.map((path) => dirname(resolve(path)));
  if (new Set(folders).size === 1) return paths.map((path) => ({ path, name }));
  let shared = folders[0] ?? "";
  const holdsAll = (): boolean => folders.every((folder) => relative(shared, folder).split(sep)[0] !== "..");
  while (!holdsAll()) shared = dirname(shared);
  return paths.map((path) => ({ path, name: nameFrom(relative(shared, path)) }));
}

/** The files of each session. Without `session`, each file is a session named after it. */
export function filesBySession(paths: string[], session: string | undefined): Map<string, string[]> {
  const sources = paths.flatMap(sourcesIn);
  if (session !== undefined) return new Map([[session, sources.map(({ path }) => path)]]);
  return grouped([...grouped(sources)].flatMap(([name, files]) => toldApart(name, files)));
}
