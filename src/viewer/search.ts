import { type Json, mapStrings, stringsOf } from "../core/json.js";
import { pauseIfBusy } from "../core/pause.js";
import type { Recording } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import type { Listed, SessionListing } from "../store/listing.js";
import type { SessionStore } from "../store/store.js";
import type { SessionHit } from "./wire.js";

const BEFORE = 24;
const AFTER = 80;

function textsOf(recording: Recording): string[] {
  if (recording.kind === "tool") {
    return stringsOf([recording.input ?? null, recording.output ?? null, recording.error?.message ?? null]);
  }
  const dialect = dialectOf(recording.request);
  const texts: string[] = [];
  const bodies: Json = [recording.request.body ?? null, dialect.fold(recording.response) ?? null];
  mapStrings(bodies, (text, field) => {
    if (dialect.fields.prose.test(field)) texts.push(text);
    return text;
  });
  return texts;
}

/** Each word, or each phrase in quotes, whatever its case. */
function termsOf(query: string): RegExp[] {
  return [...query.matchAll(/"([^"]+)"|\S+/g)].map(
    ([word, phrase]) => new RegExp((phrase ?? word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i"),
  );
}

function snippet(text: string, term: RegExp): [string, string, string] | undefined {
  const found = term.exec(text);
  if (!found) return undefined;
  const [start, end] = [found.index, found.index + found[0].length];
  const before = `${start > BEFORE ? "…" : ""}${text.slice(Math.max(0, start - BEFORE), start)}`;
  return [before.toWellFormed(), found[0], text.slice(end, end + AFTER).toWellFormed()];
}

/** Finds sessions by their names, models, and all that was said in them. The first search reads the files. */
export class Search {
  readonly #texts = new WeakMap<Listed, string[]>();
  /** One copy of each text, since every turn repeats the history and the instructions. */
  readonly #distinct = new Map<string, string>();

  async sessions(sessions: SessionListing[], query: string): Promise<SessionHit[]> {
    const terms = termsOf(query);
    const byName: SessionHit[] = [];
    const byText: SessionHit[] = [];
    for (const { row, store, current } of sessions) {
      let missing = terms.filter((term) => ![row.name, ...row.models].some((text) => term.test(text)));
      let match: SessionHit["match"];
      for (const digest of current) {
        if (missing.length === 0) break;
        const texts = this.#textsOf(store, digest);
        missing = missing.filter((term) => {
          const around = snippet(texts.find((text) => term.test(text)) ?? "", term);
          if (around) match ??= { file: digest.file, around };
          return !around;
        });
        await pauseIfBusy();
      }
      if (missing.length === 0) (match ? byText : byName).push({ ...row, match });
    }
    return [...byName, ...byText];
  }

  #textsOf(store: SessionStore, digest: Listed): string[] {
    let texts = this.#texts.get(digest);
    if (!texts) {
      const recording = store.readIfSound(digest.file);
      texts = [...new Set([digest.label, ...(recording ? textsOf(recording) : [])])].map((text) => {
        const kept = this.#distinct.get(text) ?? text;
        this.#distinct.set(kept, kept);
        return kept;
      });
      this.#texts.set(digest, texts);
    }
    return texts;
  }
}
