import { LRUCache } from "lru-cache";
import { pauseIfBusy } from "../core/system/pause.js";
import { personalDataOf } from "../redaction/personal-data/index.js";
import type { SessionListing, SessionTotals } from "../store/catalog/listing.js";
import { textsIn } from "./blocks.js";
import { perRange, type RecordingRange, rangeAt, readRange } from "./reading.js";
import { termsOf } from "./terms.js";
import { RANGE_SIZE } from "./wire.js";

export interface SessionHit extends SessionTotals {
  /** Where a search found its text: before, the match, after. */
  match?: { file?: string; around: [string, string, string] };
}

const BEFORE = 24;
const AFTER = 80;

/** The query's terms, each of which also finds its stand-in. So a customer's real address finds their captured conversation. */
export async function termsWithStandIns(query: string): Promise<RegExp[]> {
  const terms = termsOf(query);
  if (!/[@\d]/.test(query)) return terms;
  // A stand-in keeps its value's spaces, so the two queries have their terms in the same places.
  const hidden = termsOf((await personalDataOf({ personalData: "hide" })).text(query));
  return terms.map((term, at) => new RegExp(`${term.source}|${(hidden[at] ?? term).source}`, term.flags));
}

function snippet(text: string, term: RegExp): [string, string, string] | undefined {
  const found = term.exec(text);
  if (!found) return undefined;
  const [start, end] = [found.index, found.index + found[0].length];
  const before = `${start > BEFORE ? "…" : ""}${text.slice(Math.max(0, start - BEFORE), start)}`;
  return [before.toWellFormed(), found[0], text.slice(end, end + AFTER).toWellFormed()];
}

/** Finds sessions by their names, their models, and the text of their conversations. The first search reads the files. */
export class Search {
  /** One copy of each common text, since many sessions have the same instructions. */
  readonly #copies = new LRUCache<string, string>({ max: 1000 });

  /** Each text of a range, with the first file that shows it. */
  readonly #textsOf = perRange(async (range: RecordingRange) => {
    const texts = new Map<string, string | undefined>();
    for (const block of (await readRange(range)).blocks) {
      for (const text of textsIn(block)) {
        const copy = this.#copies.get(text) ?? text;
        this.#copies.set(copy, copy);
        if (!texts.has(copy)) texts.set(copy, block.file);
      }
    }
    return texts;
  });

  async sessions(sessions: SessionListing[], query: string): Promise<SessionHit[]> {
    const terms = await termsWithStandIns(query);
    const byName: SessionHit[] = [];
    const byText: SessionHit[] = [];
    for (const session of sessions) {
      const { row, current } = session;
      const missing = new Set(
        terms.filter((term) => ![row.name, ...row.models].some((text) => term.test(text))),
      );
      let match: SessionHit["match"];
      for (let from = 0; from < current.length && missing.size > 0; from += RANGE_SIZE) {
        for (const [text, file] of await this.#textsOf(rangeAt(session, from))) {
          for (const term of missing) {
            const around = snippet(text, term);
            if (around && missing.delete(term)) match ??= { file, around };
          }
        }
        await pauseIfBusy();
      }
      if (missing.size === 0) (match ? byText : byName).push({ ...row, match });
    }
    return [...byName, ...byText];
  }
}
