// The sessions that the folder held when a pass first lacked a recording, and whether their tests still exist.

import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { getOrInsert } from "../../core/collections.js";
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

/** What a session's files say of it. */
interface Facts {
  manifest?: Manifest;
  owner?: Owner;
  /** When its first call was recorded. */
  time: number;
}

/** "unsure" is for a title that the code generates, in a file that has been edited. */
type Fate = "gone" | "unsure" | "alive";

const append = <Value>(lists: Map<string, Value[]>, key: string, value: Value): number =>
  getOrInsert(lists, key, () => []).push(value);

export const testFileIn = (session: string): string => session.slice(0, -titlesOf(session).length - 1);

/** A session as it was when the first test looked for its former one. */
export class Stored {
  readonly stems: ReadonlySet<string>;
  /** The questions that it asks. */
  readonly slugs: ReadonlySet<string>;
  #facts: Facts | undefined;
  #fateOnDisk: Fate | undefined;

  constructor(
    readonly session: SessionStore,
    files: string[],
    private readonly all: StoredSessions,
  ) {
    this.stems = new Set(files.map(stemOf));
    this.slugs = new Set([...this.stems].map(slugOf));
  }

  /** They are read when a test first considers the session. */
  get facts(): Facts {
    if (this.#facts) return this.#facts;
    const { session } = this;
    const manifest = ownManifest(session);
    const first = session.readIfSound(manifest?.used[0] ?? session.files()[0] ?? "");
    const owner = manifest?.test ?? this.#fixtureOwner();
    this.#facts = { manifest, owner, time: first ? Date.parse(first.recordedAt) : 0 };
    return this.#facts;
  }

  /** pytest's shared fixtures have sessions with no `session.json`, so their names must say whose they are. */
  #fixtureOwner(): Owner | undefined {
    const name = /^(.+\.py)\/\(fixtures\)\//.exec(this.session.name)?.[1];
    const isBelowRoot = (file: TestFile): boolean =>
      file.name.endsWith(".py") && !file.name.startsWith("../");
    const neighbour = name && [...this.all.declared.values()].find(isBelowRoot);
    if (!neighbour) return undefined;
    const projectRoot = neighbour.path.slice(0, -neighbour.name.length);
    return { file: pathFrom(this.all.store.root, join(projectRoot, name)) };
  }

  /** Whether its test is gone. A session that names no test never loses one. */
  get fate(): Fate {
    const [{ name }, { owner }] = [this.session, this.facts];
    const file = owner && this.all.declared.get(owner.file);
    if (!owner || file?.sessions.has(name)) return "alive";
    if (file && !file.skippedSuites.some((suite) => name.startsWith(`${suite}/`))) return "gone";
    this.#fateOnDisk ??= this.#readFate(owner);
    return this.#fateOnDisk;
  }

  /** For a file that the runner has not collected, or not yet. */
  #readFate(owner: Owner): Fate {
    const { store, texts } = this.all;
    const path = resolve(store.root, owner.file);
    if (!existsSync(path) || whyGone(store.root, owner)) return "gone";
    if (texts.spells(path, this.session.name)) return "alive";
    if (owner.spelled) return "gone";
    const written = statSync(join(this.session.folder, MANIFEST_FILE), { throwIfNoEntry: false });
    return written && statSync(path).mtimeMs > written.mtimeMs ? "unsure" : "alive";
  }

  /** Its test is gone, and no other has inherited it. */
  get lacksHeir(): boolean {
    return this.facts.owner?.movedTo === undefined && this.fate === "gone";
  }
}

export class StoredSessions {
  readonly byName = new Map<string, Stored>();
  /** By a question's slug, and by that slug with the session's titles or its last title. */
  readonly byQuestion = new Map<string, Stored[]>();
  /** By the name that a recording would have with no evidence in it. */
  readonly byTake = new Map<string, { stored: Stored; file: string }[]>();
  readonly texts = new TestFileTexts();
  /** By the test file that the session's name starts with. */
  readonly #byTestFile = new Map<string, Stored[]>();
  readonly #lost = new Map<string, Stored[]>();

  /** `declared` has the collected test files, by their paths from the recordings folder. It may yet grow. */
  constructor(
    readonly store: Store,
    readonly declared: ReadonlyMap<string, TestFile>,
  ) {
    for (const { session, files } of store.walk()) {
      if (isForkName(session.name)) continue;
      const stored = new Stored(session, files, this);
      this.byName.set(session.name, stored);
      append(this.#byTestFile, testFileIn(session.name), stored);
      for (const file of files)
        append(this.byTake, fileName(keyStemOf(stemOf(file)), takeOf(file)), { stored, file });
      for (const slug of stored.slugs)
        for (const key of [slug, `${slug}/${titlesOf(session.name)}`, `${slug} ${lastTitle(session.name)}`])
          append(this.byQuestion, key, stored);
    }
  }

  /** The sessions of a test file that lack an heir, in the order in which they were recorded. */
  lostBy(testFile: string): Stored[] {
    return getOrInsert(this.#lost, testFile, () =>
      (this.#byTestFile.get(testFile) ?? [])
        .filter(({ lacksHeir }) => lacksHeir)
        .sort((a, b) => a.facts.time - b.facts.time),
    );
  }
}
