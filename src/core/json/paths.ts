import { isObject, type Json, omit } from "./values.js";

export type Path = readonly string[];

/** `tools[*].headers.*` and `tools.*.headers.*` are the same path. */
export const parsePath = (path: string): string[] => path.split(/[.[\]]+/).filter(Boolean);

/** Changes what a path names, where `*` names every entry. `undefined` removes it. Unchanged parts are shared. */
export function updateAt(
  value: Json,
  path: Path,
  update: (found: Json, name: string) => Json | undefined,
  depth = 0,
): Json {
  const step = path[depth];
  if (step === undefined || typeof value !== "object" || value === null) return value;
  const isLast = depth === path.length - 1;
  if (Array.isArray(value)) {
    const updated = value.map((entry, index) => {
      if (step !== "*" && step !== String(index)) return entry;
      return isLast ? update(entry, step) : updateAt(entry, path, update, depth + 1);
    });
    return updated.every((entry, index) => entry === value[index])
      ? value
      : updated.filter((entry) => entry !== undefined);
  }
  if (step !== "*" && !Object.hasOwn(value, step)) return value;
  let result = value;
  for (const key of step === "*" ? Object.keys(value) : [step]) {
    const entry = value[key];
    if (entry === undefined) continue;
    const updated = isLast ? update(entry, key) : updateAt(entry, path, update, depth + 1);
    if (updated === entry) continue;
    if (result === value) result = { ...value };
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
 * Removes the deepest and last paths first, so that removing a list's entry does not move one that another path
 * names.
 */
export function withoutPaths(value: Json, paths: readonly string[]): Json {
  return [...new Set(paths.map((path) => parsePath(path).join(".")))]
    .map(parsePath)
    .sort((a, b) => b.length - a.length || indexOf(b) - indexOf(a))
    .reduce(removeAt, value);
}
