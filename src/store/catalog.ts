import { LRUCache } from "lru-cache";
import type { Links } from "../core/dialect.js";
import { digest } from "../core/digest.js";
import type { HttpRecording, Recording } from "../core/recording.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { withProgress } from "../core/system/progress.js";
import { eachFact } from "./catalog-file.js";
import { existingSession } from "./find-session.js";
import { type Damage, isDamage, orDamage } from "./format.js";
import { IdIndex } from "./id-index.js";
import { type Listed, listed, listSession, nameToShow, type SessionListing } from "./listing.js";
import { MANIFEST_FILE } from "./names.js";
import { hasSecretInKey, RequestIndex } from "./request-index.js";
import { LARGE_SESSION, SETTLE_MS, type SessionStore, type Store } from "./store.js";

/** A recording that was found by an id. */
export interface Located {
  session: SessionStore;
  file: string;
  recording: HttpRecording;
  ids: ReadonlySet<string>;
}

/** For a catalog that only lists. It cannot look up ids, and keeps the listings of large sessions on disk. */
interface ListingRules {
  /** What a listing says of a recording beyond what the store can tell. */
  describe(recording: Recording): Pick<Listed, "costUsd" | "slug">;
  /** Such a file may show a secret that others hold too, so each process must read it. */
  wasRedacted(recording: Recording): boolean;
  /** All that a listing depends on beside the files. */
  basis(): string;
}

/** A `Listed` without its text, as it is kept on disk. `model` is a digest. */
type Brief = [
  kind: Listed["kind"],
  recordedAt: string,
  durationMs: number,
  failed: boolean,
  tokens: number | undefined,
  costUsd: number | undefined,
  model: string | undefined,
];

function briefOf(known: Known | undefined): Brief | undefined {
  const found = known?.wasRedacted ? undefined : known?.listed;
  if (!found || isDamage(found) || found.slug || found.began || found.read) return undefined;
  const { kind, recordedAt, durationMs, failed, tokens, costUsd, model } = found;
  // A date may carry a remark, and still be read as one.
  if (new Date(recordedAt).toISOString() !== recordedAt) return undefined;
  return [kind, recordedAt, durationMs, failed, tokens, costUsd, model && digest(model)];
}

/** A page asks for its session several times at once. In a large one, a look at every file is good for this long. */
const LOOK_LIFETIME_MS = 1000;
const CACHED_CHARACTERS = 32 * 1024 * 1024;

/** What is known of one file. */
interface Known {
  stamp?: string;
  listed: Listed | Damage;
  buildsOn?: string[];
  wasRedacted?: boolean;
  hasSecretInKey?: boolean;
  /** Its text is not kept. */
  isBrief?: true;
}

/** What is known of one session's files. */
class Shelf {
  readonly files = new Map<string, Known>();
  readonly ids = new IdIndex();
  #listing: { manifestStamp?: string; value: SessionListing } | undefined;
  #stamp: string | undefined;
  #stampSeenAt = 0;
  #isSettled = false;
  #restored: Promise<void> | undefined;
  #lastLook: { stamp?: string; endedAt: number } | undefined;

  constructor(
    readonly session: SessionStore,
    private readonly linksOf: (recording: Recording) => Links,
    private readonly rules?: ListingRules,
  ) {}

  /** Reads the files that are new or changed. It yields after each, so that a long scan can pause. */
  *refresh(): Generator<void> {
    const present = new Set(this.session.files());
    for (const file of this.files.keys()) if (!present.has(file)) this.#forget(file);
    for (const file of withProgress("Reading recordings", [...present])) yield void this.refreshFile(file);
  }

  get wasJustLookedAt(): boolean {
    const { stamp, endedAt = -Infinity } = this.#lastLook ?? {};
    const isRecent = performance.now() - endedAt < LOOK_LIFETIME_MS;
    return isRecent && this.files.size >= LARGE_SESSION && stamp === this.session.stamp();
  }

  /** Like `refresh`, but the first look takes over what an earlier process listed of a large session. */
  async look(): Promise<void> {
    // What fails here fails again in `refresh`, which reports it.
    this.#restored ??= this.#restore().catch(() => {});
    await this.#restored;
    if (this.wasJustLookedAt) return;
    const stamp = this.session.stamp();
    for (const _ of this.refresh()) await pauseIfBusy();
    if (this.rules) this.#lastLook = { stamp, endedAt: performance.now() };
  }

  async #restore(): Promise<void> {
    if (!this.rules) return;
    const [stamp, files] = [this.session.stamp(), this.session.files()];
    if (files.length < LARGE_SESSION) return;
    // A secret that a file shows changes every stamp. It is not in the basis, so nothing is kept after that.
    const firstStamp = this.#stampOf(files[0] ?? "");
    const models = new Map<string | undefined, string | undefined>([[undefined, undefined]]);
    const readModel = (file: string): void => {
      const found = this.refreshFile(file);
      if (found && !isDamage(found) && found.model) models.set(digest(found.model), found.model);
    };
    await eachFact<Brief>(this.session, files, {
      name: "listing",
      basis: this.rules.basis(),
      workOut: (file) => {
        this.refreshFile(file);
        return this.#stampOf(files[0] ?? "") === firstStamp ? briefOf(this.files.get(file)) : undefined;
      },
      use: (file, [kind, recordedAt, durationMs, failed, tokens, costUsd, model], keptStamp) => {
        // One file of each model is read, for its name.
        if (!models.has(model)) return readModel(file);
        const listed = {
          file,
          kind,
          recordedAt,
          durationMs,
          failed,
          tokens,
          costUsd,
          label: "",
          model: models.get(model),
        };
        this.files.set(file, { stamp: keptStamp ?? this.files.get(file)?.stamp, listed, isBrief: true });
      },
    });
    this.#lastLook = { stamp, endedAt: performance.now() };
  }

  /** With the text that a brief entry lacks. */
  inFull(one: Listed): Listed {
    const recording = this.files.get(one.file)?.isBrief && this.session.readIfSound(one.file);
    return recording ? { ...one, ...listed(one.file, recording, this.linksOf(recording)) } : one;
  }

  refreshFile(file: string): Listed | Damage | undefined {
    const stamp = this.#stampOf(file);
    if (!this.files.has(file) || this.files.get(file)?.stamp !== stamp) this.#read(file, stamp);
    return this.files.get(file)?.listed;
  }

  /** The same object until something changes. `session` has the name to show today. */
  listing(session: SessionStore): SessionListing {
    const manifestStamp = this.#stampOf(MANIFEST_FILE);
    if (!this.#listing || this.#listing.manifestStamp !== manifestStamp) {
      const files = [...this.files.keys()].sort().flatMap((file) => this.files.get(file)?.listed ?? []);
      this.#listing = { manifestStamp, value: listSession(session, files) };
    }
    return this.#listing.value;
  }

  /** For lookups, which come often: it looks only when a file has come or gone. */
  refreshIfChanged(): void {
    const stamp = this.session.stamp();
    if (stamp === this.#stamp && this.#isSettled) return;
    if (stamp !== this.#stamp) this.#stampSeenAt = Date.now();
    this.#stamp = stamp;
    this.#isSettled = Date.now() - this.#stampSeenAt > SETTLE_MS;
    Array.from(this.refresh());
  }

  #stampOf(file: string): string | undefined {
    const stamp = orDamage(file, () => this.session.stamp(file));
    return typeof stamp === "object" ? stamp.problem : stamp;
  }

  #read(file: string, stamp: string | undefined): void {
    this.#forget(file);
    let facts: Omit<Known, "listed"> = {};
    const found = orDamage(file, () => {
      const recording = this.session.read(file);
      if (!recording) return undefined;
      const links = this.linksOf(recording);
      if (this.rules) facts = { wasRedacted: this.rules.wasRedacted(recording) };
      else {
        if (links.ids.length > 0) this.ids.set(file, links.ids);
        facts = { buildsOn: links.buildsOn, hasSecretInKey: hasSecretInKey(recording) };
      }
      return { ...listed(file, recording, links), ...this.rules?.describe(recording) };
    });
    if (!found) return;
    this.files.set(file, { stamp, listed: found, ...facts });
    this.#listing = undefined;
  }

  #forget(file: string): void {
    if (this.files.delete(file)) this.#listing = undefined;
    this.ids.forget(file);
  }
}

/**
 * What a folder holds: its sessions, their summaries, and the ids that servers gave out. It is built on first need,
 * so plain replays never pay for it, and it reads a file again only when that changes.
 */
export class Catalog {
  readonly requests: RequestIndex;
  /** By folder. */
  readonly #shelves = new Map<string, Shelf>();
  /** Each page of a long chain or conversation draws on all of its files. */
  readonly #parsed = new LRUCache<string, Located & { stamp: string }>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: ({ recording }) => JSON.stringify(recording).length,
  });

  constructor(
    readonly store: Store,
    private readonly linksOf: (recording: Recording) => Links,
    private readonly rules?: ListingRules,
  ) {
    this.requests = new RequestIndex(store);
  }

  /** Every session. One that has not changed keeps its listing, as one file that has not keeps its `Listed`. */
  async scan(): Promise<SessionListing[]> {
    const sessions: SessionListing[] = [];
    for (const session of withProgress("Reading sessions", this.store.sessions()))
      sessions.push(await this.#list(session));
    const present = new Set(sessions.map(({ store }) => store.folder));
    for (const folder of this.#shelves.keys()) if (!present.has(folder)) this.#shelves.delete(folder);
    return sessions;
  }

  /** The name under which a file is listed. */
  nameToShow(session: SessionStore, file: string): string {
    const known = this.#shelfOf(session).refreshFile(file);
    return known && !isDamage(known) ? nameToShow(known) : file;
  }

  /** The listing of a large session may lack a recording's label, question and answer. This adds them. */
  inFull<T extends Listed>(session: SessionStore, one: T): T {
    return { ...one, ...this.#shelfOf(session).inFull(one) };
  }

  async session(name: string): Promise<SessionListing> {
    const named = this.store.session(name);
    return this.#list(
      this.#shelves.get(named.folder)?.wasJustLookedAt ? named : existingSession(this.store, name),
    );
  }

  /** An id's recordings, a session at a time: `home`, then those known to have the id, then the rest. */
  *bySession(id: string, home: SessionStore): Generator<Located[]> {
    const visited = new Set<Shelf>();
    for (const shelf of this.#candidates(id, home)) {
      if (visited.has(shelf)) continue;
      visited.add(shelf);
      shelf.refreshIfChanged();
      yield this.holders(id, shelf.session, shelf.ids);
    }
  }

  /** The files that `known` lists for an id, and that still name it. */
  holders(id: string, session: SessionStore, known: IdIndex): Located[] {
    return known
      .holdersOf(id)
      .flatMap((file) => this.read(session, file) ?? [])
      .filter(({ ids }) => ids.has(id));
  }

  /** Nothing for a file that names no id. */
  read(session: SessionStore, file: string): Located | undefined {
    const path = `${session.folder}/${file}`;
    const stamp = session.stamp(file);
    if (stamp === undefined) return undefined;
    const cached = this.#parsed.get(path);
    if (cached?.stamp === stamp) return cached;
    const recording = session.read(file);
    const ids = new Set(this.idsIn(recording));
    if (recording?.kind !== "http" || ids.size === 0) return undefined;
    const located = { session, file, recording, ids, stamp };
    this.#parsed.set(path, located);
    return located;
  }

  /** The ids that a session's recordings carry on from. */
  builtOn(session: SessionStore): Set<string> {
    const shelf = this.#shelfOf(session);
    shelf.refreshIfChanged();
    return new Set([...shelf.files.values()].flatMap(({ buildsOn = [] }) => buildsOn));
  }

  /** The files, sorted, that may have a placeholder for a secret in their key. */
  async keyedWithSecrets(session: SessionStore): Promise<string[]> {
    const requests = this.requests.of(session);
    // In between, the one reading also serves lookups by id. A large session's ids would take much memory.
    if (requests.isSmall || requests.size >= LARGE_SESSION) return requests.keyedWithSecrets();
    const shelf = this.#shelfOf(session);
    for (const _ of shelf.refresh()) await pauseIfBusy();
    return [...shelf.files].flatMap(([file, known]) => (known.hasSecretInKey ? file : [])).sort();
  }

  idsIn(recording: Recording | undefined): string[] {
    return recording ? this.linksOf(recording).ids : [];
  }

  async #list(session: SessionStore): Promise<SessionListing> {
    const shelf = this.#shelfOf(session);
    await shelf.look();
    return shelf.listing(session);
  }

  *#candidates(id: string, home: SessionStore): Generator<Shelf> {
    yield this.#shelfOf(home);
    yield* [...this.#shelves.values()].filter(({ ids }) => ids.holdersOf(id).length > 0);
    for (const session of this.store.sessions()) yield this.#shelfOf(session);
  }

  #shelfOf(session: SessionStore): Shelf {
    const shelf = this.#shelves.get(session.folder) ?? new Shelf(session, this.linksOf, this.rules);
    this.#shelves.set(session.folder, shelf);
    return shelf;
  }
}
