// Which other sessions may hold a recording that a test lacks: those whose test is gone, and those of its own file whose
// title has passed to another test.

import { getOrInsert } from "../../core/collections.js";
import { ownManifest, setOwner } from "../../store/marks.js";
import type { Stored, StoredSessions, TestFile } from "./stored-sessions.js";

/** A test that lacks a recording. */
export interface Seeker {
  name: string;
  file: TestFile;
  /** It has got a copy of a former session in this run. */
  isMoved: boolean;
  /** The slug of its first call. */
  opening: string;
}

/** Cases that a runner numbers, such as `case 2` and `test_refund[order2]`, have this in common. */
const withoutNumbers = (session: string): string => session.replace(/ \(\d+\)$|\d+/g, "");

export class OtherSessions {
  /** For each session that has lacked a recording, the sessions that it has taken some from. */
  readonly #sources = new Map<string, Set<Stored>>();

  constructor(private readonly stored: StoredSessions) {}

  /** The recordings in other sessions that may be the seeker's own. `take` is the file name that its call's key gives. */
  *offers(seeker: Seeker, take: string): Generator<{ stored: Stored; file: string }> {
    const { name, file: testFile } = seeker;
    const own = this.stored.byName.get(name);
    // The facts are read now, since the end of this run changes what the session is said to use.
    const hadRecordings = Boolean(own?.facts.manifest?.used.length);
    const isFirstMiss = !this.#sources.has(name);
    const sources = getOrInsert(this.#sources, name, () => new Set());
    const holders = this.stored.byTake.get(take) ?? [];

    const isOffered = (stored: Stored, file: string): boolean => {
      const { owner, manifest } = stored.facts;
      if (stored === own || !owner || owner.project !== testFile.project) return false;
      if (manifest?.obsolete.includes(file)) return false;
      if (sources.has(stored)) return true;
      // A session that never made the seeker's first call was another test's, whose tools may have met another state.
      if (!stored.slugs.has(seeker.opening)) return false;
      // A session with nothing in it is a new test's, or the user has emptied it to have it recorded again.
      if (stored.fate === "gone") return hadRecordings || seeker.isMoved;
      if (!testFile.sessions.has(stored.session.name)) return false;
      if (this.#hasGivenUp(stored, file)) return hadRecordings || isFirstMiss;
      if (hadRecordings) return this.#hasLostCase(stored, seeker);
      return isFirstMiss && holders.length === 1 && this.#hasPassedTitleOn(stored, seeker);
    };
    // The recordings of one session belong together.
    const known = holders.filter(({ stored }) => sources.has(stored));
    for (const offer of new Set([...known, ...holders])) if (isOffered(offer.stored, offer.file)) yield offer;
  }

  /** Notes that the session `name` has taken a recording from another, and so is the heir of one that lacks any. */
  noteTaken(name: string, source: Stored): void {
    this.#sources.get(name)?.add(source);
    const { owner } = source.facts;
    if (owner && source.lacksHeir) setOwner(source.session, { ...owner, movedTo: name });
  }

  /** Whether the session's test has made other calls in this pass, and passed without the file. */
  #hasGivenUp({ session }: Stored, file: string): boolean {
    return this.#sources.has(session.name) && ownManifest(session)?.used.includes(file) === false;
  }

  /** Whether both are numbered cases of one test that has lost a case, so that their numbers may have shifted. */
  #hasLostCase({ session }: Stored, { name, file }: Seeker): boolean {
    const isCase = (other: string): boolean => withoutNumbers(other) === withoutNumbers(name);
    return isCase(session.name) && this.#justLostBy(file).some((lost) => isCase(lost.session.name));
  }

  /** Whether the seeker stands just before the session's title, which may then be the new title of a later, lost test. */
  #hasPassedTitleOn(stored: Stored, { name, file }: Seeker): boolean {
    if (!this.#justLostBy(file).some((lost) => lost.facts.time >= stored.facts.time)) return false;
    const names = [...file.sessions];
    return names[names.indexOf(name) + 1] === stored.session.name;
  }

  /** The sessions of the file's tests that are gone, and that no earlier pass has found to be. */
  #justLostBy(file: TestFile): Stored[] {
    return this.stored.lostBy(file.name).filter(({ facts }) => facts.owner?.absentFrom === undefined);
  }
}
