// Which session a test had before it was renamed or moved. Only a session whose test is gone qualifies, so a test never
// gets a copy of one whose test still exists.

import type { Owner } from "../../store/manifest.js";
import { slugOf } from "../../store/names.js";
import { lastTitle, titlesOf } from "../../store/owners.js";
import type { SessionStore, Store } from "../../store/store.js";
import { OtherSessions } from "./other-sessions.js";
import { type Stored, StoredSessions, type TestFile, testFileIn } from "./stored-sessions.js";
import { commonWords, likeness, pairRenamed } from "./titles.js";

export type { TestFile };

export interface Former {
  session: SessionStore;
  owner: Owner;
}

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
  private readonly stored: StoredSessions;
  readonly others: OtherSessions;

  constructor(private readonly store: Store) {
    this.stored = new StoredSessions(store);
    this.others = new OtherSessions(this.stored);
  }

  learn(file: TestFile): void {
    this.stored.learn(file);
  }

  /**
   * Picks the former session of the test in `file` whose session is `name`, and whose first call has the key `stem`.
   * It must hold a call with the same question. The key may differ, since the prompt may have been edited too.
   */
  claim(name: string, file: TestFile, stem: string): Former | undefined {
    this.#seekers.add(name);
    const slug = slugOf(stem);
    // Many tests may begin alike, so the likely sessions are ranked first, and most tests need no others.
    const found =
      this.#best(this.#lookUp(`${slug}/${titlesOf(name)}`), name, file, stem) ??
      this.#best(this.#likely(name, file, slug), name, file, stem) ??
      this.#best(this.#lookUp(slug), name, file, stem);
    const facts = found?.facts;
    // The test has had this session once, so the user has deleted the copy to record it again.
    if (!facts?.owner || facts.owner.movedTo === name) return undefined;
    facts.owner = { ...facts.owner, movedTo: name };
    return found && { session: found.session, owner: facts.owner };
  }

  /** The session that the test has had before, those with its title, and the one whose place it has in its file. */
  #likely(name: string, file: TestFile, slug: string): Stored[] {
    const inherited =
      this.#inherited.get(slug) ??
      new Map(this.#lookUp(slug).map((stored) => [this.stored.factsOf(stored, file).owner?.movedTo, stored]));
    this.#inherited.set(slug, inherited);
    const inPlace = this.stored.index.byName.get(this.#pairing(file.name, file).get(name) ?? "");
    const asking = inPlace && [...inPlace.stems].map(slugOf).includes(slug) ? inPlace : undefined;
    const withTitle = this.#lookUp(`${slug} ${lastTitle(name)}`);
    return [inherited.get(name), asking, ...withTitle].filter((stored) => stored !== undefined);
  }

  /** Whether the test `name` stands among the new tests of its file where `former` stood among the lost ones of its own. */
  #standsFor(former: string, name: string, file: TestFile): boolean {
    return this.#pairing(testFileIn(former), file).get(name) === former;
  }

  #pairing(formerFile: string, file: TestFile): Map<string, string> {
    const key = `${formerFile}\n${file.name}`;
    const pairing =
      this.#pairings.get(key) ??
      pairRenamed(
        this.stored.lostBy(formerFile, file).map(({ session }) => session.name),
        [...file.sessions].filter((session) => !this.stored.index.byName.has(session)),
      );
    this.#pairings.set(key, pairing);
    return pairing;
  }

  #best(sessions: Stored[], name: string, file: TestFile, stem: string): Stored | undefined {
    const ranked = sessions.flatMap((stored) => {
      const { owner, time } = this.stored.factsOf(stored, file);
      const former = stored.session.name;
      if (!owner || owner.project !== file.project || former === name) return [];
      const hasSameTitle = lastTitle(former) === lastTitle(name);
      const fate = this.stored.fateOf(stored, owner);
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
    const heir = facts?.owner?.movedTo;
    if (heir === undefined || heir === name) return true;
    if (lastTitle(session.name) === lastTitle(name) && lastTitle(heir) !== lastTitle(name)) return true;
    const heirsSession = this.store.session(heir);
    return stems.has(stem) && Boolean(facts?.manifest?.used.some((used) => !heirsSession.stamp(used)));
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
        !this.store.session(other).stamp(),
    );
  }

  /** Gives the sessions that ask a question, or those among them with certain titles. */
  #lookUp(key: string): Stored[] {
    return this.stored.index.byQuestion.get(key) ?? [];
  }
}
