// The lines of a miss that a preset would have spared.

import type { Hints } from "../core/hints.js";
import { isSameJson, type Json } from "../core/json/values.js";
import { quoted } from "../core/printable.js";
import { agreeWhenBlurred, type Difference } from "../matching/diff.js";
import { isPath, SHARED_TEMP } from "../matching/folders.js";
import { PRESET_NAMES, PRESETS, type PresetName, withIncluded } from "../matching/presets.js";
import type { Folders, Rules } from "../matching/rules.js";
import { withoutVarying } from "../matching/varying.js";
import type { Call } from "../runs/call.js";
import type { Nearest } from "./nearest.js";

/** The preset of the coding agent that made the call, if one did. */
export const agentOf = ({ userAgent = "" }: Call, { presets = [] }: Rules): PresetName | undefined =>
  PRESET_NAMES.find((name) => PRESETS[name].userAgent?.test(userAgent)) ??
  presets.find((name) => PRESETS[name].userAgent);

/** The paths that a recording has in the places of today's folders. They are guesses, and serve only this advice. */
function pathsInPlaceOf(today: readonly string[], differences: Difference[]): string[] {
  const guesses = differences.flatMap(({ recorded, received }) => {
    if (typeof recorded !== "string" || typeof received !== "string") return [];
    if (!today.some((path) => received.includes(path))) return [];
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

const howToAdd = (presets: readonly string[], { configFile }: Hints): string =>
  `  ${presets.map((name) => `--preset ${name}`).join(" ")}, or in ${configFile}: presets: ${JSON.stringify(presets).replaceAll(",", ", ")},`;

/** Nothing unless more presets would make the two sides equal. */
export function describePresets(
  nearest: Nearest,
  call: Call,
  rules: Rules,
  hints: Hints,
): string[] | undefined {
  const { identity, inBody, recording } = nearest;
  const { presets: active = [], folders } = rules;
  const recordedWith = withIncluded(recording.presets);
  if (recording.presets && recordedWith.some((name) => !withIncluded(active).includes(name)))
    return ["It was recorded with a preset that this run lacks. Add:", howToAdd(recording.presets, hints)];
  if (inBody.length === 0 || !folders) return undefined;

  const guessed = (today: readonly string[]): string[] => [...today, ...pathsInPlaceOf(today, inBody)];
  const then: Folders = {
    checkout: guessed(folders.checkout),
    home: guessed(folders.home),
    temp: guessed(folders.temp),
  };
  const agent = agentOf(call, rules);
  const agreeUnder = (presets: PresetName[]): boolean => {
    if (presets.every((name) => active.includes(name))) return false;
    const blurring = (where: Folders) => (body: Json | undefined) =>
      withoutVarying(body, call.dialect, { presets, folders: where }).value;
    const [recorded, received] = [identity.keyed, call.identity.keyed];
    // An agent announces a path in one text, and it then varies in the others.
    return agent
      ? isSameJson(blurring(then)(recorded), blurring(folders)(received))
      : agreeWhenBlurred(recorded, received, blurring(then), blurring(folders));
  };
  const all: PresetName[] = agent ? [agent] : ["paths", "durations"];
  if (!agreeUnder(all)) return undefined;
  const enough = agent ? undefined : all.findLast((name) => agreeUnder([name]));
  const added = (enough ? [enough] : all).filter((name) => !active.includes(name));
  const own = Object.values(folders).flat();
  const moved = Object.values(then)
    .flat()
    .find((path) => !own.includes(path));
  return [
    // Only the machine that recorded knows its own folders.
    moved
      ? `Only what a preset covers differs, if it was recorded in ${quoted(moved)}. Add it, then run \`${hints.rekey}\` with it there, or record again:`
      : `Only what a preset covers differs. Add it, then run \`${hints.rekey}\` with it:`,
    howToAdd([...active, ...added], hints),
  ];
}
