import { diffWordsWithSpace } from "diff/lib/diff/word.js";
import { commonEnds } from "../core/deltas.js";
import { isObject, type Json } from "../core/json.js";
import { excerpt, printable } from "../core/printable.js";

export interface Difference {
  /** Such as `input[0].content`. */
  path: string;
  /** Absent when that side lacks the path. */
  recorded?: Json;
  received?: Json;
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
    for (let index = 0; index < Math.max(recorded.length, received.length); index++) {
      yield* differences(recorded[index], received[index], `${path}[${index}]`);
    }
  } else if (isObject(recorded) && isObject(received)) {
    for (const key of new Set([...Object.keys(received), ...Object.keys(recorded)])) {
      yield* differences(recorded[key], received[key], childPath(path, key));
    }
  } else {
    yield { path: path || "(body)", recorded, received };
  }
}

/** How far apart two requests are. A lightly edited text counts for less than a wholly different one. */
export function distance(found: readonly Difference[]): number {
  return found.reduce((sum, { recorded, received }) => {
    if (typeof recorded !== "string" || typeof received !== "string") return sum + 1;
    const { prefix, suffix } = commonEnds(recorded, received);
    return sum + 1.1 - (prefix + suffix) / Math.max(recorded.length, received.length);
  }, 0);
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

export function describeDifference({ path, recorded, received }: Difference): string[] {
  const isLongText =
    typeof recorded === "string" &&
    typeof received === "string" &&
    Math.max(recorded.length, received.length) > SHORT_TEXT;
  const lines = isLongText
    ? [`${path}, as [-recorded-]{+received+}:`, `  ${describeWords(recorded, received)}`]
    : [`${path}:`, `  recorded: ${shownValue(recorded)}`, `  received: ${shownValue(received)}`];
  return lines.map(printable);
}
