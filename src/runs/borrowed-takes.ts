import type { Candidate } from "../matching/identity.js";
import { fileName } from "../store/names.js";
import { Take } from "./takes.js";

/** The takes of other keys that have answered a run's calls, such as those of an older format or another call style. */
export class BorrowedTakes {
  /** For each call's own key, the take that answered its first request, its second, and so on. */
  readonly #byStem = new Map<string, Map<number, Take>>();
  readonly #usedFiles = new Set<string>();

  /**
   * The takes of `candidate` to try for request `number` of `stem`: the one that answered it before, or else the first
   * that is unused. With `orUsed` the first of all follows, since calls that differ today may have shared it.
   */
  toTry(stem: string, number: number, candidate: Candidate, orUsed: boolean): Take[] {
    const before = this.#byStem.get(stem)?.get(number);
    if (before?.stem === candidate.stem) return [before];
    const firstBut = (isOut: (number: number) => boolean): Take => {
      let first = 1;
      while (candidate.refuted?.has(first) || isOut(first)) first++;
      return new Take(candidate.stem, first);
    };
    const unused = firstBut((take) => this.#usedFiles.has(fileName(candidate.stem, take)));
    return orUsed ? [unused, firstBut(() => false)] : [unused];
  }

  note(stem: string, number: number, take: Take): void {
    const takes = this.#byStem.get(stem) ?? new Map<number, Take>();
    this.#byStem.set(stem, takes.set(number, take));
    this.#usedFiles.add(take.file);
  }

  /** The files that have answered the key's requests in this run. */
  filesFor(stem: string): [number: number, file: string][] {
    return [...(this.#byStem.get(stem) ?? [])].map(([number, { file }]) => [number, file]);
  }
}
