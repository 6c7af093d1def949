import { isObject, type Json, omit } from "../protocol/json.js";

/** `tools[*].headers.*` and `tools.*.headers.*` are the same path. */
export const parsePath = (path: string): string[] => path.split(/[.[\]]+/).filter(Boolean);

/** Changes what a path names, where `*` names every entry. `undefined` removes it. Unchanged parts are shared. */
export function updateAt(
  value: Json,
  path: readonly string[],
  update: (found: Json) => Json | undefined,
): Json {
  const [step, ...rest] = path;
  const next = (entry: Json): Json | undefined =>
    rest.length ? updateAt(entry, rest, update) : update(entry);
  if (Array.isArray(value)) {
    const updated = value.map((entry, index) =>
      step === "*" || step === String(index) ? next(entry) : entry,
    );
    return updated.every((entry, index) => entry === value[index])
      ? value
      : updated.filter((entry) => entry !== undefined);
  }
  if (!isObject(value) || step === undefined) return value;
  let result = value;
  for (const key of step === "*" ? Object.keys(value) : [step]) {
    const entry = Object.hasOwn(value, key) ? value[key] : undefined;
    const updated = entry === undefined ? entry : next(entry);
    if (updated !== entry)
      result = updated === undefined ? omit(result, [key]) : { ...result, [key]: updated };
  }
  return result;
}

export const removeAt = (value: Json, path: readonly string[]): Json =>
  updateAt(value, path, () => undefined);
