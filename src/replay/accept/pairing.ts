// Which recorded value of a variable or a secret each of today's stands for. Their order says nothing, since an edit may change it.
import { canonicalJson, isObject, type Json } from "../../core/json/values.js";
import { quoted } from "../../core/printable.js";
import type { HttpRecording } from "../../core/recording.js";
import { readTurn } from "../../dialects/index.js";
import { REDACTED } from "../../matching/placeholders.js";
import { heldBy } from "../../matching/search.js";
import { type Keyed, SLOT, setUpIn, slotsIn } from "./dialogue.js";

/** For each name, and each of today's values of it, the place of the recorded value that it stands for, if that is sure. */
export type Pairing = ReadonlyMap<string, (number | undefined)[]>;

/** Says that the value in this place of a variable's list has this mark, by which the other request may know it. */
type Clue = [mark: string, place: number];

/** A line's end counts only after a value, since the line above a value is often its heading. */
const SENTENCE_END = /(?<=[.!?])\s+|(?<=\}\}|\[redacted(?::\d+)?\])[^\S\n]*\n/;

function textsIn(value: Json | undefined, path = ""): [path: string, text: string][] {
  if (typeof value === "string") return [[path, value]];
  if (Array.isArray(value)) return value.flatMap((entry) => textsIn(entry, path));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([name, entry]) => textsIn(entry, `${path}.${name}`));
}

function bySurroundings(name: string, side: Keyed, split: (text: string) => string[]): Clue[] {
  return textsIn(setUpIn(side)).flatMap(([path, text]) =>
    split(text).flatMap((piece) => {
      const words = piece.replace(SLOT, "{{$1}}").trim();
      return slotsIn(piece).flatMap((slot, at): Clue[] =>
        slot.name === name ? [[`${path} ${at} ${words}`, slot.place]] : [],
      );
    }),
  );
}

const sentencesOf = (text: string): string[] =>
  text.split(SENTENCE_END).filter((sentence) => /\p{L}/u.test(sentence.replace(SLOT, "")));

const valuesOf = (name: string, { identity }: Keyed): string[] => identity.variables?.[name] ?? [];

/** The surest comes first. Yesterday's "tomorrow" is today's "today", so equal values come last. */
const CLUES: ((name: string, side: Keyed) => Clue[])[] = [
  (name, { dialogue }) =>
    (dialogue.slots.get(name) ?? []).flatMap((place, at): Clue[] => (place < 0 ? [] : [[`${at}`, place]])),
  (name, side) => bySurroundings(name, side, (text) => [text]),
  (name, side) => bySurroundings(name, side, sentencesOf),
  // Each run numbers its secrets anew, so equal placeholders say nothing.
  (name, side) => (name === REDACTED ? [] : valuesOf(name, side).map((value, place) => [value, place])),
];

/** The pairs of places that share a mark, where neither shares one with a third. */
function surePairs(recorded: Clue[], today: Clue[]): [was: number, is: number][] {
  const links = today.flatMap(([mark, is]) =>
    recorded.filter(([other]) => other === mark).map(([, was]): [number, number] => [was, is]),
  );
  return links.filter(([was, is]) => links.every((link) => (link[0] === was) === (link[1] === is)));
}

export function pairValues(recorded: Keyed, today: Keyed): Pairing {
  const placesOf = (name: string): (number | undefined)[] => {
    const places = valuesOf(name, today).map((): number | undefined => undefined);
    for (const cluesOf of CLUES) {
      if (!places.includes(undefined)) break;
      for (const [was, is] of surePairs(cluesOf(name, recorded), cluesOf(name, today)))
        if (places[is] === undefined && !places.includes(was)) places[is] = was;
    }
    return places;
  };
  return new Map(Object.keys(today.identity.variables ?? {}).map((name) => [name, placesOf(name)]));
}

/** Gives a clause about the recording's answer when that holds a value which has no sure counterpart today. */
export function whyUnpaired(
  recording: HttpRecording,
  recorded: Keyed,
  today: Keyed,
  pairing: Pairing,
): string | undefined {
  for (const [name, values] of Object.entries(recorded.identity.variables ?? {})) {
    const places = pairing.get(name) ?? [];
    // A new value is written as it is, and a replay could not tell it from an equal recorded one.
    const added = name === REDACTED ? [] : valuesOf(name, today).filter((_, at) => places[at] === undefined);
    const unsure = values.filter((value, place) => !places.includes(place) || added.includes(value));
    if (unsure.length === 0) continue;
    // Only the output counts, since a reply may also echo the instructions.
    const turn = readTurn(recording);
    const answer = canonicalJson(
      [turn, ...turn.otherChoices].flatMap(({ output }) => output.map(({ raw }) => raw)),
    );
    if (heldBy(answer, unsure).size === 0) continue;
    const what = name === REDACTED ? "a secret" : `a value of the variable ${quoted(name)}`;
    return `it holds ${what} from the old set-up, and nothing shows which of today's takes its place`;
  }
  return undefined;
}
