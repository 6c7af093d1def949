// Takes what changes from run to run out of a key: first masks, then variables. Presets bring some of each.
import { getOrInsert, mapValues } from "../core/collections.js";
import type { Dialect } from "../core/dialect.js";
import { isObject, type Json } from "../core/json/values.js";
import { AnnouncedPaths, pathsFinder } from "./folders.js";
import { PRESETS, type TextRule, withIncluded } from "./presets.js";
import { rewriteJson, rewriteText } from "./rewrite.js";
import type { Rules } from "./rules.js";
import { anyOf, type Finder, patternFinder } from "./search.js";
import { type Bindings, bindVariables, placesForValues } from "./variables.js";

/** What a recording keeps of the machine that made it. */
export interface Origin {
  variables?: Bindings;
  presets?: readonly string[];
}

const finders = new WeakMap<RegExp, Finder>();

function finderOf(pattern: RegExp): Finder {
  return getOrInsert(finders, pattern, () => patternFinder("mask", pattern));
}

const masking = (masks: RegExp[], dialect: Dialect) => ({
  find: anyOf(masks.map(finderOf)),
  replace: () => "",
  ...placesForValues(dialect),
});

type Change = (text: string, path: string, field: string) => string;

/** Like `mapStrings`, for a change that depends on a text's whole path. */
function mapPlaces(value: Json, change: Change, path = "", field = ""): Json {
  if (typeof value === "string") return change(value, path, field);
  if (Array.isArray(value))
    return value.map((entry, index) => mapPlaces(entry, change, `${path}[${index}]`, field));
  if (!isObject(value)) return value;
  return mapValues(
    value,
    (entry, name) => entry && mapPlaces(entry, change, path ? `${path}.${name}` : name, name),
  );
}

function applyTextRules(body: Json, rules: TextRule[], dialect: Dialect, announced: AnnouncedPaths): Json {
  return mapPlaces(body, (text, path, field) => {
    const place = dialect.key.isToolResult(path, body) ? "result" : "prompt";
    const fitting = rules.filter((rule) => rule.place === place && (rule.when?.test(text) ?? true));
    for (const [kind, pattern] of fitting.flatMap(({ paths = {} }) => Object.entries(paths)))
      for (const { value } of finderOf(pattern)(text)) announced.add(kind, value);
    const masks = fitting.flatMap((rule) => rule.masks ?? []);
    return masks.length ? rewriteText(text, masking(masks, dialect), field) : text;
  });
}

/** Where the settings name no presets, a stored request keeps its own, so that upkeep needs no flag. */
export function withoutVarying(
  counted: Json | undefined,
  dialect: Dialect,
  rules: Pick<Rules, "masks" | "variables" | "presets" | "folders">,
  stored: Origin = {},
  ofRun?: AnnouncedPaths,
): { value: Json | undefined; bindings?: Bindings } {
  const names = withIncluded(rules.presets ?? stored.presets);
  const masks = Object.values(rules.masks ?? {});
  let value = counted;
  let findPaths: Finder | undefined;
  if (value !== undefined && names.length > 0) {
    // Such a recording lists every path that was its machine's, and this machine's would be others.
    const listsItsPaths = withIncluded(stored.presets).includes("paths");
    const announced = (!listsItsPaths && ofRun) || new AnnouncedPaths();
    for (const name of names) value = dialect.key.withoutAgentLabels?.(value, name) ?? value;
    const texts = names.flatMap((name) => PRESETS[name].texts);
    if (texts.length > 0) value = applyTextRules(value, texts, dialect, announced);
    if (names.includes("paths")) {
      findPaths = pathsFinder({
        machine: listsItsPaths ? undefined : rules.folders,
        announced,
        recorded: stored.variables,
        ownWords: names.flatMap((name) => PRESETS[name].ownWord ?? []),
      });
    }
  }
  if (masks.length > 0) value = rewriteJson(value, masking(masks, dialect));
  return bindVariables(value, rules.variables, dialect, stored.variables, findPaths);
}
