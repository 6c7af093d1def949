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

/** How unlike two requests are. A lightly edited text counts for less than another text. */
export function distance(found: readonly Difference[]): number {
  return found.reduce((sum, { recorded, received }) => {
    if (typeof recorded !== "string" || typeof received !== "string") return sum + 1;
    const { prefix, suffix } = commonEnds(recorded, received);
    return sum + 1.1 - (prefix + suffix) / Math.max(recorded.length, received.length);
  }, 0);
}

const SHORT_TEXT = 100;
const CONTEXT = 30;
const MAX_COMPARED = 4000;

/** Only the changed words, as `[-recorded-]{+received+}`, with a little text around them. */
function wordDiff(recorded: string, received: string): string {
  const { prefix, suffix } = commonEnds(recorded, received);
  const start = Math.max(0, prefix - 2 * CONTEXT);
  const part = (text: string): string =>
    text.slice(start, text.length - suffix + 2 * CONTEXT).slice(0, MAX_COMPARED);
  const changes = diffWordsWithSpace(part(recorded), part(received), { maxEditLength: 200 }) ?? [
    { value: part(recorded), removed: true, added: false },
    { value: part(received), removed: false, added: true },
  ];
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
    ? [`${path}, as [-recorded-]{+received+}:`, `  ${wordDiff(recorded, received)}`]
    : [`${path}:`, `  recorded: ${shownValue(recorded)}`, `  received: ${shownValue(received)}`];
  return lines.map(printable);
}
