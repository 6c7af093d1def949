import { diffArrays } from "diff/lib/diff/array.js";
import { commonEnds } from "../core/common-ends.js";
import { canonicalJson, type Json } from "../core/json/values.js";
import { type Difference, describeDifference, diffWords, replacedWhole } from "../matching/diff.js";
import { describeInvisible } from "../matching/invisible.js";
import type { Problem } from "../runs/report/journal.js";
import { shownJson, withoutBlobs } from "./shown-json.js";

/** A stretch of one side's text. */
export interface Piece {
  text: string;
  changed?: boolean;
}

export interface SideBySide {
  recorded: Piece[];
  received: Piece[];
}

const CONTEXT = 100;
const MAX_EDITS = 3000;
const MAX_DIFFERENCES = 100;

/** A comparison takes time by the square of its edits, so this many texts together take as long as one may. */
const editsForEachOf = (texts: number): number => Math.ceil(MAX_EDITS / Math.sqrt(texts));

const PART_OF_WORD = /[\p{L}\p{N}\p{Cs}]/u;

/** Both texts, with the changed words marked. Long unchanged stretches are shortened. */
function markWords(recorded: string, received: string, maxEdits: number): SideBySide {
  let { prefix, suffix } = commonEnds(recorded, received);
  const [prefixFloor, suffixFloor] = [Math.max(0, prefix - 40), Math.max(0, suffix - 40)];
  while (prefix > prefixFloor && PART_OF_WORD.test(recorded.charAt(prefix - 1))) prefix--;
  while (suffix > suffixFloor && PART_OF_WORD.test(recorded.charAt(recorded.length - suffix))) suffix--;
  const middle = (text: string): string => text.slice(prefix, text.length - suffix);
  const changes = diffWords(middle(recorded), middle(received), maxEdits);
  const side = (other: "added" | "removed"): Piece[] =>
    [
      shared(recorded.slice(0, prefix)),
      ...changes
        .filter((change) => !change[other])
        .map(({ value, added, removed }) =>
          added || removed ? { text: value, changed: true } : shared(value),
        ),
      shared(recorded.slice(recorded.length - suffix)),
    ].filter(({ text }) => text);
  return { recorded: side("added"), received: side("removed") };
}

function shared(text: string): Piece {
  if (text.length <= 3 * CONTEXT) return { text };
  return { text: `${text.slice(0, CONTEXT)} […] ${text.slice(-CONTEXT)}`.toWellFormed() };
}

function markDifference({ path, recorded, received }: Difference, maxEdits: number) {
  const areTexts = typeof recorded === "string" && typeof received === "string";
  // The notes name what the eye would not see, such as a zero-width space.
  const notes = areTexts ? describeInvisible(recorded, received) : [];
  // An empty text has no word to mark, so it is shown in its quotes.
  if (areTexts && recorded && received)
    return { path, notes, ...markWords(withoutBlobs(recorded), withoutBlobs(received), maxEdits) };
  const whole = (value: Json | undefined): Piece[] =>
    value === undefined ? [] : [{ text: shownJson(value), changed: true }];
  return { path, notes, recorded: whole(recorded), received: whole(received) };
}

/** The two requests side by side, in groups of lines. */
function markLines(recorded: string, received: string): SideBySide[] {
  const [left, right] = [recorded.split("\n"), received.split("\n")];
  const changes = diffArrays(left, right, { maxEditLength: MAX_EDITS }) ?? replacedWhole(left, right);
  const maxEdits = editsForEachOf(changes.filter(({ added }) => added).length);
  const stretches: SideBySide[] = [];
  for (const [index, { value, added, removed }] of changes.entries()) {
    const piece = { text: value.join("\n"), changed: added || removed };
    const facing = added && changes[index - 1]?.removed && stretches.pop()?.recorded[0];
    if (facing) stretches.push(markWords(facing.text, piece.text, maxEdits));
    else stretches.push({ recorded: added ? [] : [piece], received: removed ? [] : [piece] });
  }
  return stretches;
}

/** Key order never counts, so it must not show as a difference. */
const sortedJson = (value: Json | undefined): string =>
  value === undefined ? "" : shownJson(JSON.parse(canonicalJson(value)));

/** A miss's message, less the differences, which the page draws. */
export function adviceIn({ message, nearest }: Problem): string {
  if (!nearest) return message;
  const drawn = new Set(nearest.differences.flatMap(describeDifference).map((line) => line.trim()));
  return message
    .split("\n")
    .filter((line) => !drawn.has(line.trim()) && !line.startsWith("  Nearest recording:"))
    .map((line) => line.replace(/^ {2,4}/, ""))
    .join("\n");
}

export function missView({ code, session, message, received, nearest }: Problem) {
  // With no recording near enough to compare it with, the request is shown alone.
  if (!nearest) return { code, session, message, received: shownJson(received) };
  const listed = nearest.differences.slice(0, MAX_DIFFERENCES);
  const differences = listed.map((difference) => markDifference(difference, editsForEachOf(listed.length)));
  const unlisted = nearest.differences.length - listed.length;
  const requests = markLines(sortedJson(nearest.recorded), sortedJson(received));
  return { code, session, message, nearest: { file: nearest.file, differences, unlisted, requests } };
}
