import { closest, distance } from "fastest-levenshtein";
import { quoted } from "../core/printable.js";
import type { Environment } from "../core/provider.js";
import type { Rules } from "../matching/rules.js";
import { VARIABLES } from "./environment.js";

const PREFIX = "RESPOOL_";

/** Other variables with the prefix may be the app's own, so only a near miss is worth a word. */
function misspeltVariables(env: Environment): string[] {
  return Object.keys(env).flatMap((name) => {
    if (!name.toUpperCase().startsWith(PREFIX) || VARIABLES.includes(name)) return [];
    const meant = closest(name.toUpperCase(), VARIABLES);
    const tolerance = meant.length - PREFIX.length > 3 ? 2 : 1;
    const isNear = distance(name.toUpperCase(), meant) <= tolerance;
    return isNear ? `${name} is not a setting, and has no effect. Did you mean ${meant}?` : [];
  });
}

function pathsFromOutsideTheBody({ ignore = [] }: Rules): string[] {
  return ignore.flatMap((path) => {
    const meant = path.replace(/^(\$\.)?((request\.)?body\.)?/, "");
    return meant === path
      ? []
      : `Paths in ignore start inside the body, so ${quoted(path)} may match nothing. Did you mean ${quoted(meant)}?`;
  });
}

const unreadConfigs = ([read, ...others]: string[]): string[] =>
  others.map(
    (file) =>
      `${file} is not read, since ${read} comes first. Its settings and secrets do not apply: merge them into one file.`,
  );

/** Settings that are valid, and most likely do not do what was meant. */
export const warningsAbout = (rules: Rules, env: Environment, configFiles: string[] = []): string[] => [
  ...unreadConfigs(configFiles),
  ...misspeltVariables(env),
  ...pathsFromOutsideTheBody(rules),
];
