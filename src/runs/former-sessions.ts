// Which session a test had before it was renamed or moved. Only a session whose test is gone qualifies, so a test never
// gets the tool results of another that still exists.

import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Manifest, Owner } from "../store/manifest.js";
import { ownManifest } from "../store/marks.js";
import { MANIFEST_FILE, slugOf, stemOf } from "../store/names.js";
import { lastTitle, pathFrom, TestFileTexts, titlesOf, whyGone } from "../store/owners.js";
import type { SessionStore, Store } from "../store/store.js";

/** A test file that the runner has collected. */
export interface TestFile {
  path: string;
  name: string;
  project?: string;
  sessions: ReadonlySet<string>;
  skippedSuites: readonly string[];
}

/** A session as it was when the first test looked for its former one. */
interface Stored {
  session: SessionStore;
  stems: Set<string>;
  /** It is filled in when a test first considers the session. */
  facts?: Facts;
}

interface Facts {
  manifest?: Manifest;
  owner?: Owner;
  /** When its first call was recorded. */
  time: number;
  /** Whether its test is gone, as far as the files on disk tell. */
  fate?: Fate;
}

/** "unsure" is for a title that the code generates, in a file that has been edited. */
type Fate = "gone" | "unsure" | "alive";

export interface Former {
  session: SessionStore;
  owner: Owner;
}

const wordsOf = (text: string): Set<string> => new Set(text.toLowerCase().match(/\p{L}+|\p{N}+/gu));

function commonWords(a: string, b: string): number {
  const others = wordsOf(b);
  return [...wordsOf(a)].filter((word) => others.has(word)).length;
}

/** The share of their words that two names have in common, from 0 to 1. */
const likeness = (a: string, b: string): number =>
  (2 * commonWords(a, b)) / (wordsOf(a).size + wordsOf(b).size || 1);

const MOSTLY_ALIKE = 0.5;

/** Compares two lists of numbers by the first in which they differ. */
const byRank = (a: number[], b: number[]): number =>
  a.map((value, index) => value - (b[index] ?? 0)).find(Boolean) ?? 0;

/** pytest's shared fixtures have sessions with no `session.json`, so their names must say whose they are. */
function fixtureOwner(store: Store, session: string, neighbour: TestFile): Owner | undefined {
  const name = /^(.+\.py)\/\(fixtures\)\//.exec(session)?.[1];
  if (!name || !neighbour.name.endsWith(".py")) return undefined;
  const projectRoot = neighbour.path.slice(0, -neighbour.name.length);
  return { file: pathFrom(store.root, join(projectRoot, name)) };
}

export class FormerSessions {
  /** By their paths from the recordings folder. */
  readonly #declared = new Map<string, TestFile>();
  readonly #texts = new TestFileTexts();
  /** The sessions that have been looked for. */
  readonly #seekers = new Set<string>();
  #index: Map<string, Stored[]> | undefined;

  constructor(private readonly store: Store) {}

  learn(file: TestFile): void {
    this.#declared.set(pathFrom(this.store.root, file.path), file);
  }

  /**
   * Picks the former session of the test in `file` whose session is `name`, and whose first call has the key `stem`.
   * It must hold a call with the same question. The key may differ, since the prompt may have been edited too.
   */
  claim(name: string, file: TestFile, stem: string): Former | undefined {
    this.#seekers.add(name);
    const slug = slugOf(stem);
    const found =
      this.#best(this.#lookUp(`${slug}/${titlesOf(name)}`), name, file, stem) ??
      this.#best(this.#lookUp(slug), name, file, stem);
    const facts = found?.facts;
    // The test has had this session once, so the user has deleted the copy to record it again.
    if (!facts?.owner || facts.owner.movedTo === name) return undefined;
    facts.owner = { ...facts.owner, movedTo: name };
    return found && { session: found.session, owner: facts.owner };
  }

  #best(sessions: Stored[], name: string, file: TestFile, stem: string): Stored | undefined {
    const ranked = sessions.flatMap((stored) => {
      const { owner, time } = this.#factsOf(stored, file);
      const former = stored.session.name;
      if (!owner || owner.project !== file.project || former === name) return [];
      const hasSameTitle = lastTitle(former) === lastTitle(name);
      const fate = this.#fateOf(stored, owner);
      if (fate === "alive" || (fate === "unsure" && !hasSameTitle)) return [];
      const rank = [
        owner.movedTo === name,
        hasSameTitle,
        owner.movedTo === undefined,
        stored.stems.has(stem),
        commonWords(titlesOf(former), titlesOf(name)),
        commonWords(former.slice(0, -titlesOf(former).length), file.name),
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
    if (titles === titlesOf(name)) return false;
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

  #fateOf({ session, facts }: Stored, owner: Owner): Fate {
    const file = this.#declared.get(owner.file);
    if (file?.sessions.has(session.name)) return "alive";
    if (file && !file.skippedSuites.some((suite) => session.name.startsWith(`${suite}/`))) return "gone";
    if (facts) facts.fate ??= this.#fateOnDisk(session, owner);
    return facts?.fate ?? "alive";
  }

  /** For a file that the runner has not collected, or not yet. */
  #fateOnDisk(session: SessionStore, owner: Owner): Fate {
    const path = resolve(this.store.root, owner.file);
    if (!existsSync(path) || whyGone(this.store.root, owner)) return "gone";
    if (this.#texts.spells(path, session.name)) return "alive";
    if (owner.spelled) return "gone";
    const written = statSync(join(session.folder, MANIFEST_FILE), { throwIfNoEntry: false });
    return written && statSync(path).mtimeMs > written.mtimeMs ? "unsure" : "alive";
  }

  #factsOf(stored: Stored, neighbour: TestFile): Facts {
    if (stored.facts) return stored.facts;
    const { session } = stored;
    const manifest = ownManifest(session);
    const first = session.readIfSound(manifest?.used[0] ?? session.files()[0] ?? "");
    stored.facts = {
      manifest,
      owner: manifest?.test ?? fixtureOwner(this.store, session.name, neighbour),
      time: first ? Date.parse(first.recordedAt) : 0,
    };
    return stored.facts;
  }

  /** Gives the sessions that ask a question, or those among them with certain titles. The folder is walked once. */
  #lookUp(key: string): Stored[] {
    if (!this.#index) {
      const index = new Map<string, Stored[]>();
      for (const session of this.store.sessions()) {
        const stored = { session, stems: new Set(session.files().map(stemOf)) };
        for (const slug of new Set([...stored.stems].map(slugOf))) {
          for (const entry of [slug, `${slug}/${titlesOf(session.name)}`]) {
            if (!index.has(entry)) index.set(entry, []);
            index.get(entry)?.push(stored);
          }
        }
      }
      this.#index = index;
    }
    return this.#index.get(key) ?? [];
  }
}
