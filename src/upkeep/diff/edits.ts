// Gathers the edits to the set-up, so that each is said once however many sessions have it.
import { diffArrays } from "diff/lib/diff/array.js";
import { getOrInsert, groupBy, recentMap } from "../../core/collections.js";
import { canonicalJson } from "../../core/json/values.js";
import { diffWords, replacedWhole } from "../../matching/diff.js";
import type { SetupChange } from "../../transcript/comparison/setup.js";

/** Words that were replaced in a text, with a little of what stands around them. */
export interface WordEdit {
  lead: string;
  removed: string;
  added: string;
  trail: string;
  /** It stands so near the edit before it that `trail` there is all the text between them. */
  continues?: true;
}

/** An edit with the later text, and its place there. */
interface PlacedEdit extends Stretch {
  text: string;
}

/** `before` and `after` are the values in the first of the sessions. The others may share only the `words`. */
export interface SharedChange extends SetupChange {
  sessions: string[];
  /** Present when both values are prose. */
  words?: WordEdit[];
}

const CONTEXT = 30;
const MAX_EDIT_LENGTH = 300;
const SENTENCE_END = /(?<=\n|[.!?。] )/;

interface Stretch {
  /** Where it starts in the later text. */
  at: number;
  removed: string;
  added: string;
}

/** Joins the pieces of a diff into changed stretches. One shared character, such as a space, does not part two of them. */
function stretchesOf(pieces: { value: string; added: boolean; removed: boolean }[]): Stretch[] {
  const stretches: Stretch[] = [];
  let open: Stretch | undefined;
  let at = 0;
  for (const [index, { value, added, removed }] of pieces.entries()) {
    const isBridge = open && value.length === 1 && index < pieces.length - 1;
    if (added || removed || isBridge) {
      if (!open) {
        open = { at, removed: "", added: "" };
        stretches.push(open);
      }
      if (!added) open.removed += value;
      if (!removed) open.added += value;
    } else open = undefined;
    if (!removed) at += value.length;
  }
  return stretches;
}

/** Gives each edit the text around it. Neighbours share what is between them, so that no word is shown twice. */
function withContext(edits: PlacedEdit[]): WordEdit[] {
  const ordered = [...groupBy(edits, ({ text }) => text).values()].flatMap((ofText) =>
    ofText.sort((a, b) => a.at - b.at),
  );
  const endOf = ({ at, added }: PlacedEdit): number => at + added.length;
  const areNear = (first?: PlacedEdit, second?: PlacedEdit): boolean =>
    first !== undefined && first.text === second?.text && second.at - endOf(first) <= 2 * CONTEXT;
  return ordered.map((edit, index) => {
    const { text, at, removed, added } = edit;
    const [end, next] = [endOf(edit), ordered[index + 1]];
    const continues = areNear(ordered[index - 1], edit) || undefined;
    const lead = continues ? "" : (at > CONTEXT ? "…" : "") + text.slice(Math.max(0, at - CONTEXT), at);
    const trail = areNear(edit, next)
      ? text.slice(end, next?.at)
      : text.slice(end, end + CONTEXT) + (end + CONTEXT < text.length ? "…" : "");
    return { lead: lead.toWellFormed(), removed, added, trail: trail.toWellFormed(), continues };
  });
}

export class SetupEdits {
  readonly #edits = new Map<string, { change: SetupChange; word?: PlacedEdit; sessions: Set<string> }>();
  readonly #wordDiffs = recentMap<string, Stretch[]>(1000);

  add(session: string, change: SetupChange): void {
    const { path, before, after } = change;
    const isProse = typeof before === "string" && typeof after === "string" && /\s/.test(before + after);
    for (const word of isProse ? this.#wordEdits(before, after) : [undefined]) {
      // The text and the spaces around an edit are no part of it, since a prompt may embed something of each test.
      const key = canonicalJson(
        word ? [path, [word.removed.trim(), word.added.trim()]] : { path, before, after },
      );
      const edit = getOrInsert(this.#edits, key, () => ({ change, word, sessions: new Set<string>() }));
      edit.sessions.add(session);
    }
  }

  /** The edits to one text that the same sessions have make one change. The most widespread comes first. */
  get changes(): SharedChange[] {
    const groups = groupBy([...this.#edits], ([key, { change, word, sessions }]) =>
      word ? JSON.stringify([change.path, ...sessions]) : key,
    );
    const changes = [...groups.values()].flatMap((group) => {
      const first = group[0]?.[1];
      const words = group.flatMap(([, { word }]) => word ?? []);
      return first
        ? { ...first.change, sessions: [...first.sessions], words: first.word && withContext(words) }
        : [];
    });
    return changes.sort((a, b) => b.sessions.length - a.sessions.length);
  }

  /** Sentences are compared first, so that the slow comparison of words is done once for all prompts that share them. */
  #wordEdits(before: string, after: string): PlacedEdit[] {
    const [was, is] = [before.split(SENTENCE_END), after.split(SENTENCE_END)];
    const sentences = diffArrays(was, is, { maxEditLength: MAX_EDIT_LENGTH }) ?? replacedWhole(was, is);
    const pieces = sentences.map((piece) => ({ ...piece, value: piece.value.join("") }));
    return stretchesOf(pieces).flatMap((passage) => {
      const key = JSON.stringify([passage.removed, passage.added]);
      const compare = (): Stretch[] =>
        stretchesOf(diffWords(passage.removed, passage.added, MAX_EDIT_LENGTH));
      const stretches = getOrInsert<string, Stretch[]>(this.#wordDiffs, key, compare);
      return stretches.map((stretch) => ({ ...stretch, at: passage.at + stretch.at, text: after }));
    });
  }
}
