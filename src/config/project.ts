// Where a project is, seen from any folder inside it.

import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const DEFAULT_DIR = "recordings";

const CONFIG_NAMES = ["ts", "js", "mjs", "mts", "cjs", "cts"].map((ending) => `respool.config.${ending}`);
const MANIFESTS = ["package.json", "pyproject.toml"];

export interface Project {
  /** The default folder of recordings is in here. */
  root: string;
  /** The paths of the nearest config files. The first is the one that counts. */
  configFiles: string[];
  /** The folders whose `.env` files the app may load, nearest first. */
  folders: string[];
}

const pathsIn = (folder: string, names: string[]): string[] =>
  names.map((name) => join(folder, name)).filter((path) => existsSync(path));

export const isPackage = (folder: string): boolean => pathsIn(folder, MANIFESTS).length > 0;

/** Whether many projects share the folder. */
export const isSharedFolder = (folder: string): boolean =>
  [homedir(), tmpdir(), dirname(folder)].includes(folder);

/** The search ends at the repository's root. It never enters a folder that many projects share, since a config is code. */
function foldersFrom(folder: string): string[] {
  const parent = dirname(folder);
  return isSharedFolder(parent) || existsSync(join(folder, ".git"))
    ? [folder]
    : [folder, ...foldersFrom(parent)];
}

export function findProject(from: string): Project {
  const start = resolve(from);
  const folders = foldersFrom(start);
  const configFolder = folders.find((folder) => pathsIn(folder, CONFIG_NAMES).length > 0);
  if (!configFolder) return { root: start, configFiles: [], folders };
  // The packages of a workspace may share a config, but their sessions could have the same names.
  const nearestPackage = folders.find((folder) => folder === configFolder || isPackage(folder));
  const root = existsSync(join(start, DEFAULT_DIR)) ? start : (nearestPackage ?? configFolder);
  return { root, configFiles: pathsIn(configFolder, CONFIG_NAMES), folders };
}
