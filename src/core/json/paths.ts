import { isObject, type Json, type JsonObject, omit } from "./values.js";

export type Path = readonly string[];

/** `tools[*].headers.*` and `tools.*.headers.*` are the same path. */
export const parsePath = (path: string): string[] => path.split(/[.[\]]+/).filter(Boolean);

type Update = (found: Json, name: string) => Json | undefined;

/** Changes what a path names, where `*` names every entry. `undefined` removes it. Unchanged parts are shared. */
export function updateAt(value: Json, path: Path, update: Update, depth = 0): Json {
  const step = path[depth];
  if (step === undefined || typeof value !== "object" || value === null) return value;
  if (step !== "*" && !Object.hasOwn(value, step)) return value;
  const change: Update =
    depth === path.length - 1 ? update : (entry) => updateAt(entry, path, update, depth + 1);
  return Array.isArray(value) ? updateEntries(value, step, change) : updateFields(value, step, change);
}

function updateEntries(list: Json[], step: string, update: Update): Json[] {
  const updated = list.map((entry, index) =>
    step === "*" || step === String(index) ? update(entry, step) : entry,
  );
  const isSame = updated.every((entry, index) => entry === list[index]);
  return isSame ? list : updated.filter((entry) => entry !== undefined);
}

function updateFields(object: JsonObject, step: string, update: Update): JsonObject {
  let result = object;
  for (const key of step === "*" ? Object.keys(object) : [step]) {
    const entry = object[key];
    const updated = entry === undefined ? entry : update(entry, key);
    if (updated === entry) continue;
    if (result === object) result = { ...object };
    if (updated === undefined) delete result[key];
    else result[key] = updated;
  }
  return result;
}

const isEmptyObject = (value: Json | undefined): boolean =>
  isObject(value) && Object.keys(value).length === 0;

/**
 * Also removes the objects that this leaves empty, so that a request without `reasoning.effort` equals one with no
 * `reasoning`.
 */
function removeAt(value: Json, path: Path): Json {
  let rest = updateAt(value, path, () => undefined);
  for (let length = path.length - 1; length > 0; length--) {
    const name = path[length - 1] ?? "";
    const prune = (holder: Json): Json =>
      isObject(holder) && isEmptyObject(holder[name]) ? omit(holder, [name]) : holder;
    rest = length > 1 ? updateAt(rest, path.slice(0, length - 1), prune) : prune(rest);
  }
  return rest;
}

const indexOf = (path: Path): number => Number(/^\d+$/.exec(path.at(-1) ?? "")?.[0] ?? -1);

/**
 * Builds a function that removes the paths. It takes the deepest and last first, so that removing a list's entry does
 * not move one that another path names.
 */
export function removerOf(paths: readonly string[]): (value: Json) => Json {
  const inOrder = [...new Set(paths.map((path) => parsePath(path).join(".")))]
    .map(parsePath)
    .sort((a, b) => b.length - a.length || indexOf(b) - indexOf(a));
  return (value) => inOrder.reduce(removeAt, value);
}

export const withoutPaths = (value: Json, paths: readonly string[]): Json => removerOf(paths)(value);
