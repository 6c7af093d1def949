// The sessions that the folder held when a pass first lacked a recording, and whether their tests still exist.

import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Manifest, Owner } from "../../store/manifest.js";
import { ownManifest } from "../../store/marks.js";
import { fileName, isForkName, keyStemOf, MANIFEST_FILE, slugOf, stemOf, takeOf } from "../../store/names.js";
import { lastTitle, pathFrom, TestFileTexts, titlesOf, whyGone } from "../../store/owners.js";
import type { SessionStore, Store } from "../../store/store.js";

/** A test file that the runner has collected. */
export interface TestFile {
  path: string;
  name: string;
  project?: string;
  sessions: ReadonlySet<string>;
  skippedSuites: readonly string[];
}

/** A session as it was when the first test looked for its former one. */
export interface Stored {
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

interface Index {
  byName: Map<string, Stored>;
  /** By a question's slug, and by that slug with the session's titles or its last title. */
  byQuestion: Map<string, Stored[]>;
  /** By the name that a recording would have with no evidence in it. */
  byTake: Map<string, { stored: Stored; file: string }[]>;
  /** By the test file that the session's name starts with. */
  byTestFile: Map<string, Stored[]>;
}

function append<Value>(lists: Map<string, Value[]>, key: string, value: Value): void {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key)?.push(value);
}

export const testFileIn = (session: string): string => session.slice(0, -titlesOf(session).length - 1);

/** pytest's shared fixtures have sessions with no `session.json`, so their names must say whose they are. */
function fixtureOwner(store: Store, session: string, neighbour: TestFile): Owner | undefined {
  const name = /^(.+\.py)\/\(fixtures\)\//.exec(session)?.[1];
  if (!name || !neighbour.name.endsWith(".py")) return undefined;
  const projectRoot = neighbour.path.slice(0, -neighbour.name.length);
  return { file: pathFrom(store.root, join(projectRoot, name)) };
}

function indexSessions(store: Store): Index {
  const index: Index = { byName: new Map(), byQuestion: new Map(), byTake: new Map(), byTestFile: new Map() };
  for (const { session, files } of store.walk()) {
    if (isForkName(session.name)) continue;
    const stored = { session, stems: new Set(files.map(stemOf)) };
    index.byName.set(session.name, stored);
    append(index.byTestFile, testFileIn(session.name), stored);
    for (const file of files)
      append(index.byTake, fileName(keyStemOf(stemOf(file)), takeOf(file)), { stored, file });
    for (const slug of new Set([...stored.stems].map(slugOf)))
      for (const key of [slug, `${slug}/${titlesOf(session.name)}`, `${slug} ${lastTitle(session.name)}`])
        append(index.byQuestion, key, stored);
  }
  return index;
}

export class StoredSessions {
  /** By their paths from the recordings folder. */
  readonly #declared = new Map<string, TestFile>();
  readonly #texts = new TestFileTexts();
  readonly #lost = new Map<string, Stored[]>();
  #indexed: Index | undefined;

  constructor(private readonly store: Store) {}

  learn(file: TestFile): void {
    this.#declared.set(pathFrom(this.store.root, file.path), file);
  }

  /** The sessions of a test file whose tests are gone and have no heir, in the order in which they were recorded. */
  lostBy(testFile: string, neighbour: TestFile): Stored[] {
    const lost =
      this.#lost.get(testFile) ??
      (this.index.byTestFile.get(testFile) ?? [])
        .filter((stored) => {
          const { owner } = this.factsOf(stored, neighbour);
          return owner && owner.movedTo === undefined && this.fateOf(stored, owner) === "gone";
        })
        .sort((a, b) => (a.facts?.time ?? 0) - (b.facts?.time ?? 0));
    this.#lost.set(testFile, lost);
    return lost;
  }

  fateOf({ session, facts }: Stored, owner: Owner): Fate {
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

  factsOf(stored: Stored, neighbour: TestFile): Facts {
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

  get index(): Index {
    this.#indexed ??= indexSessions(this.store);
    return this.#indexed;
  }
}
