// Which session a test had before it was renamed or moved. Only a session whose test is gone qualifies, so a test never
// gets a copy of one whose test still exists.

import { getOrInsert } from "../../core/collections.js";
import { slugOf } from "../../store/names.js";
import { lastTitle, titlesOf } from "../../store/owners.js";
import { type Stored, type StoredSessions, type TestFile, testFileIn } from "./stored-sessions.js";
import { commonWords, likeness, pairRenamed } from "./titles.js";

const MOSTLY_ALIKE = 0.5;

/** Compares two lists of numbers by the first in which they differ. */
const byRank = (a: number[], b: number[]): number =>
  a.map((value, index) => value - (b[index] ?? 0)).find(Boolean) ?? 0;

export class FormerSessions {
  /** The sessions that have been looked for. */
  readonly #seekers = new Set<string>();
  /** For each question, the sessions that ask it, by the heirs that earlier passes gave them. */
  readonly #inherited = new Map<string, Map<string | undefined, Stored>>();
  readonly #pairings = new Map<string, Map<string, string>>();

  constructor(private readonly stored: StoredSessions) {}

  /**
   * Picks the former session of the test in `file` whose session is `name`, and whose first call has the key `stem`.
   * It must hold a call with the same question. The key may differ, since the prompt may have been edited too.
   */
  claim(name: string, file: TestFile, stem: string): Stored | undefined {
    this.#seekers.add(name);
    const slug = slugOf(stem);
    // Many tests may begin alike, so the likely sessions are ranked first, and most tests need no others.
    const found =
      this.#best(this.#lookUp(`${slug}/${titlesOf(name)}`), name, file, stem) ??
      this.#best(this.#likely(name, file, slug), name, file, stem) ??
      this.#best(this.#lookUp(slug), name, file, stem);
    const owner = found?.facts.owner;
    // The test has had this session once, so the user has deleted the copy to record it again.
    if (!owner || owner.movedTo === name) return undefined;
    found.facts.owner = { ...owner, movedTo: name };
    return found;
  }

  /** The session that the test has had before, those with its title, and the one whose place it has in its file. */
  #likely(name: string, file: TestFile, slug: string): Stored[] {
    const byHeir = () => new Map(this.#lookUp(slug).map((stored) => [stored.facts.owner?.movedTo, stored]));
    const inherited = getOrInsert(this.#inherited, slug, byHeir);
    const inPlace = this.stored.byName.get(this.#pairing(file.name, file).get(name) ?? "");
    const asking = inPlace?.slugs.has(slug) ? inPlace : undefined;
    const withTitle = this.#lookUp(`${slug} ${lastTitle(name)}`);
    return [inherited.get(name), asking, ...withTitle].filter((stored) => stored !== undefined);
  }

  /** Whether the test `name` stands among the new tests of its file where `former` stood among the lost ones of its own. */
  #standsFor(former: string, name: string, file: TestFile): boolean {
    return this.#pairing(testFileIn(former), file).get(name) === former;
  }

  #pairing(formerFile: string, file: TestFile): Map<string, string> {
    return getOrInsert(this.#pairings, `${formerFile}\n${file.name}`, () =>
      pairRenamed(
        this.stored.lostBy(formerFile).map(({ session }) => session.name),
        [...file.sessions].filter((session) => !this.stored.byName.has(session)),
      ),
    );
  }

  #best(sessions: Stored[], name: string, file: TestFile, stem: string): Stored | undefined {
    const ranked = sessions.flatMap((stored) => {
      const { owner, time } = stored.facts;
      const former = stored.session.name;
      if (!owner || owner.project !== file.project || former === name) return [];
      const hasSameTitle = lastTitle(former) === lastTitle(name);
      const { fate } = stored;
      if (fate === "alive" || (fate === "unsure" && !hasSameTitle)) return [];
      const rank = [
        owner.movedTo === name,
        hasSameTitle,
        owner.movedTo === undefined,
        stored.stems.has(stem),
        this.#standsFor(former, name, file),
        commonWords(titlesOf(former), titlesOf(name)),
        commonWords(testFileIn(former), file.name),
        // Tests that were all renamed at once still run in the order in which they were recorded.
        -time,
      ];
      return { stored, rank: rank.map(Number) };
    });
    return ranked
      .sort((a, b) => byRank(b.rank, a.rank))
      .find(({ stored }) => this.#isFree(stored, name, stem) && !this.#hasBetterHeir(stored, name, file))
      ?.stored;
  }

  /** A session goes to one test, unless that test has shown itself to be the wrong one. */
  #isFree({ session, stems, facts }: Stored, name: string, stem: string): boolean {
    const heir = facts.owner?.movedTo;
    if (heir === undefined || heir === name) return true;
    if (lastTitle(session.name) === lastTitle(name) && lastTitle(heir) !== lastTitle(name)) return true;
    const heirsSession = this.stored.store.session(heir);
    return stems.has(stem) && Boolean(facts.manifest?.used.some((used) => !heirsSession.stamp(used)));
  }

  /** Whether a test that has yet to run, or that a filter left out, has a title more like the session's. */
  #hasBetterHeir({ session }: Stored, name: string, file: TestFile): boolean {
    const titles = titlesOf(session.name);
    if (titles === titlesOf(name) || this.#standsFor(session.name, name, file)) return false;
    const own = commonWords(titles, titlesOf(name));
    return [...file.sessions].some(
      (other) =>
        !this.#seekers.has(other) &&
        commonWords(titles, titlesOf(other)) > own &&
        // A test that makes no call has no folder either, so a few common words are not enough.
        likeness(lastTitle(titles), lastTitle(other)) >= MOSTLY_ALIKE &&
        !this.stored.store.session(other).stamp(),
    );
  }

  /** Gives the sessions that ask a question, or those among them with certain titles. */
  #lookUp(key: string): Stored[] {
    return this.stored.byQuestion.get(key) ?? [];
  }
}
