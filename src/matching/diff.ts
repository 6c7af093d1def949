import { diffWordsWithSpace } from "diff/lib/diff/word.js";
import { commonEnds } from "../core/common-ends.js";
import { isObject, isSameJson, type Json, ownField } from "../core/json/values.js";
import { excerpt, printable } from "../core/printable.js";
import { unequalEntries } from "./align.js";
import { describeInvisible, withUnseenEscaped } from "./invisible.js";
import { changedShare, weightOf } from "./likeness.js";

export interface Difference {
  /** Such as `input[0].content`. */
  path: string;
  /** Absent when that side lacks the path. */
  recorded?: Json;
  received?: Json;
  /** For an entry of a list that one side lacks. The entries after it are compared with their old selves. */
  entry?: "inserted" | "removed";
}

function childPath(path: string, key: string): string {
  if (!/^[\w$-]+$/.test(key)) return `${path}[${JSON.stringify(key)}]`;
  return path ? `${path}.${key}` : key;
}

export function* differences(
  recorded: Json | undefined,
  received: Json | undefined,
  path = "",
): Generator<Difference> {
  if (recorded === received) return;
  if (Array.isArray(recorded) && Array.isArray(received)) {
    for (const [was, is] of unequalEntries(recorded, received)) {
      const place = `${path}[${is ?? was}]`;
      if (is === undefined) yield { path: place, recorded: recorded[was ?? 0], entry: "removed" };
      else if (was === undefined) yield { path: place, received: received[is], entry: "inserted" };
      else yield* differences(recorded[was], received[is], place);
    }
  } else if (isObject(recorded) && isObject(received)) {
    for (const key of new Set([...Object.keys(received), ...Object.keys(recorded)])) {
      yield* differences(ownField(recorded, key), ownField(received, key), childPath(path, key));
    }
  } else {
    yield { path: path || "(body)", recorded, received };
  }
}

const LONG_TEXT = 64;

/** `value` less what `other` has in the same places, but for short texts, which may tell what the item around them is. */
function withoutShared(value: Json | undefined, other: Json | undefined): Json | undefined {
  if (typeof value === "string" && value.length <= LONG_TEXT) return value;
  // A message stays an object, so that the others keep their numbers.
  if (isSameJson(value, other)) return value && (isObject(value) ? {} : null);
  if (Array.isArray(value) && Array.isArray(other))
    return value.map((entry, at) => withoutShared(entry, other[at]) ?? null);
  if (!isObject(value) || !isObject(other)) return value;
  return Object.fromEntries(Object.keys(value).map((key) => [key, withoutShared(value[key], other[key])]));
}

type Blur = (value: Json | undefined) => Json | undefined;

/**
 * Whether two bodies are equal once each is blurred. Most are not, and the texts that differ show that without
 * a search through a long history or an image. So a blur must treat each text on its own.
 */
export function agreeWhenBlurred(
  a: Json | undefined,
  b: Json | undefined,
  blurA: Blur,
  blurB = blurA,
): boolean {
  return isSameJson(blurA(withoutShared(a, b)), blurB(withoutShared(b, a))) && isSameJson(blurA(a), blurB(b));
}

/** How much of both sides' weight a difference takes up. A lightly edited text counts for little. */
export function changedWeight({ recorded, received }: Difference): number {
  const share =
    typeof recorded === "string" && typeof received === "string" ? changedShare(recorded, received) : 1;
  return share * (weightOf(recorded) + weightOf(received));
}

/** A stretch that one side alone has, or that both share. */
interface Change<Value> {
  value: Value;
  removed: boolean;
  added: boolean;
}

/** For two values that differ too much to be compared piece by piece. */
export const replacedWhole = <Value>(recorded: Value, received: Value): Change<Value>[] => [
  { value: recorded, removed: true, added: false },
  { value: received, removed: false, added: true },
];

/** `maxEditLength` bounds the time that it takes. */
export const diffWords = (recorded: string, received: string, maxEditLength: number): Change<string>[] =>
  diffWordsWithSpace(recorded, received, { maxEditLength }) ?? replacedWhole(recorded, received);

const SHORT_TEXT = 100;
const CONTEXT = 30;
const MAX_COMPARED = 4000;

/** Only the changed words, as `[-recorded-]{+received+}`, with a little text around them. */
function describeWords(recorded: string, received: string): string {
  const { prefix, suffix } = commonEnds(recorded, received);
  const start = Math.max(0, prefix - 2 * CONTEXT);
  const part = (text: string): string =>
    text.slice(start, text.length - suffix + 2 * CONTEXT).slice(0, MAX_COMPARED);
  const changes = diffWords(part(recorded), part(received), 200);
  const shown = changes.map(({ value, added, removed }, index) => {
    const text = JSON.stringify(value).slice(1, -1);
    const brief = text.length > SHORT_TEXT ? `${text.slice(0, SHORT_TEXT)}…` : text;
    if (added || removed) return added ? `{+${brief}+}` : `[-${brief}-]`;
    if (text.length <= CONTEXT * 1.5) return text;
    return `${index > 0 ? text.slice(0, CONTEXT) : ""}…${index < changes.length - 1 ? text.slice(-CONTEXT) : ""}`;
  });
  return shown.slice(0, 24).join("") + (shown.length > 24 ? "…" : "");
}

function shownValue(value: Json | undefined): string {
  if (value === undefined) return "(absent)";
  const text = JSON.stringify(value);
  return text.length > 2 * SHORT_TEXT ? excerpt(text, 2 * SHORT_TEXT) : text;
}

function describeValues({ path, recorded, received, entry }: Difference): string[] {
  if (entry) return [`${path} was ${entry}:`, `  ${shownValue(entry === "removed" ? recorded : received)}`];
  const both = [`${path}:`, `  recorded: ${shownValue(recorded)}`, `  received: ${shownValue(received)}`];
  if (typeof recorded !== "string" || typeof received !== "string") return both;
  const isLong = Math.max(recorded.length, received.length) > SHORT_TEXT;
  return [
    ...(isLong ? [`${path}, as [-recorded-]{+received+}:`, `  ${describeWords(recorded, received)}`] : both),
    ...describeInvisible(recorded, received).map((note) => `  ${note}`),
  ];
}

export const describeDifference = (difference: Difference): string[] =>
  describeValues(difference).map((line) => printable(withUnseenEscaped(line)));
