// The lines of a miss that a preset would have spared.
import { canonicalJson } from "../core/json.js";
import { quoted } from "../core/printable.js";
import type { Difference } from "../matching/diff.js";
import { isPath, SHARED_TEMP } from "../matching/folders.js";
import { PRESET_NAMES, PRESETS, type PresetName, withIncluded } from "../matching/presets.js";
import type { Folders, Rules } from "../matching/rules.js";
import { withoutVarying } from "../matching/varying.js";
import type { Call } from "./call.js";
import type { Nearest } from "./nearest.js";

/** The preset of the coding agent that made the call, if one did. */
export const agentOf = ({ userAgent = "" }: Call, { presets = [] }: Rules): PresetName | undefined =>
  PRESET_NAMES.find((name) => PRESETS[name].userAgent?.test(userAgent)) ??
  presets.find((name) => PRESETS[name].userAgent);

/** The paths that a recording has in the places of today's folders. They are guesses, and serve only this advice. */
function pathsInPlaceOf(today: readonly string[], differences: Difference[]): string[] {
  const guesses = differences.flatMap(({ recorded, received }) => {
    if (typeof recorded !== "string" || typeof received !== "string") return [];
    const [were, are] = [recorded.split(/[\s"]/), received.split(/[\s"]/)];
    return are.flatMap((word, index) => {
      const was = were[index] ?? "";
      const folder = today.find((path) => path !== SHARED_TEMP && word.includes(path));
      if (!folder) return [];
      const start = word.indexOf(folder);
      return was.slice(start, was.length - (word.length - start - folder.length));
    });
  });
  return [...new Set(guesses)].filter(isPath);
}

const howToAdd = (presets: readonly string[]): string =>
  `  ${presets.map((name) => `--preset ${name}`).join(" ")}, or in respool.config.ts: presets: ${JSON.stringify(presets).replaceAll(",", ", ")},`;

/** Nothing unless more presets would make the two sides equal. */
export function describePresets(nearest: Nearest, call: Call, rules: Rules): string[] | undefined {
  const { identity, inBody, origin } = nearest;
  const { presets: active = [], folders } = rules;
  const recordedWith = withIncluded(origin.presets);
  if (origin.presets && recordedWith.some((name) => !withIncluded(active).includes(name)))
    return ["It was recorded with a preset that this run lacks. Add:", howToAdd(origin.presets)];
  if (inBody.length === 0 || !folders) return undefined;

  const guessed = (today: readonly string[]): string[] => [...today, ...pathsInPlaceOf(today, inBody)];
  const then: Folders = {
    checkout: guessed(folders.checkout),
    home: guessed(folders.home),
    temp: guessed(folders.temp),
  };
  const [moved] = Object.values(then)
    .flat()
    .filter((path) => !Object.values(folders).flat().includes(path));
  const agent = agentOf(call, rules);
  const candidates: PresetName[][] = agent ? [[agent]] : [["durations"], ["paths"], ["paths", "durations"]];
  for (const presets of candidates.filter((names) => names.some((name) => !active.includes(name)))) {
    const [recorded, received] = [
      withoutVarying(identity.keyed, call.dialect, { presets, folders: then }),
      withoutVarying(call.identity.keyed, call.dialect, { presets, folders }),
    ].map(({ value }) => canonicalJson(value));
    if (recorded !== received) continue;
    return [
      // Only the machine that recorded knows its own folders.
      moved
        ? `Only what a preset covers differs, if it was recorded in ${quoted(moved)}. Add it, then run \`respool rekey\` with it there, or record again:`
        : "Only what a preset covers differs. Add it, then run `respool rekey` with it:",
      howToAdd([...active, ...presets.filter((name) => !active.includes(name))]),
    ];
  }
  return undefined;
}
