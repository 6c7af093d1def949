import { LRUCache } from "lru-cache";
import { groupBy } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { routeLabel } from "../core/http/exchange.js";
import type { Json } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { overlapOf, type Sketch, sketchOf } from "../matching/likeness.js";
import { REDACTED } from "../matching/placeholders.js";
import { eachFact } from "./catalog-file.js";
import { slugOf, stemOf, takeOf } from "./names.js";
import { SETTLE_MS, type SessionStore, type Store } from "./store.js";

/** A request or a tool's input, and where it went. */
interface Sought {
  stem: string;
  /** The route, or `tool <name>`. */
  label: string;
  content: Json | undefined;
}

/** What is kept of a request: a digest of its label, its sketch, and whether its key has a secret in it. */
type Outline = [label: string, sketch: Sketch, hasSecret: boolean];

export const hasSecretInKey = (recording: Recording): boolean =>
  Boolean(
    recording.variables?.[REDACTED] ||
      (recording.kind === "http" && recording.request.query?.includes(REDACTED)),
  );

const outlineOf = (recording: Recording): Outline =>
  recording.kind === "tool"
    ? [digest(`tool ${recording.toolName}`), sketchOf(recording.input), hasSecretInKey(recording)]
    : [digest(routeLabel(recording.request)), sketchOf(recording.request.body), hasSecretInKey(recording)];

const SHORTLIST = 8;
const SAME_ROUTE = 2;
const SAME_QUESTION = 0.25;
const REMEMBERED_REQUESTS = 1_000_000;
/** A walk over all sessions is good for this many times as long as it took, so walks take a bounded share of the time. */
const WALK_LIFETIME = 20;

const hasSlug = (stem: string, slug: string): boolean => stem.startsWith(slug) && slugOf(stem) === slug;

/** The requests that one session held at one moment. */
export class SessionRequests {
  readonly files: readonly string[];
  /** By stem. */
  readonly #files: Map<string, string[]>;
  /** By the file of the first take. A name stands for one request, so its outline never goes out of date. */
  #outlines: Map<string, Outline>;
  #outlining: Promise<void> | undefined;

  constructor(
    private readonly session: SessionStore,
    /** Absent when the folder may change again unseen. */
    readonly stamp: string | undefined,
    earlier?: SessionRequests,
  ) {
    this.files = session.files();
    this.#files = groupBy(this.files, stemOf);
    for (const files of this.#files.values()) if (files[1]) files.sort((a, b) => takeOf(a) - takeOf(b));
    this.#outlines = earlier ? earlier.#outlines : new Map();
  }

  get size(): number {
    return this.#files.size;
  }

  /** Then a miss compares every request in full, and none needs an outline. */
  get isSmall(): boolean {
    return this.size <= SHORTLIST;
  }

  /** In the order of their takes. */
  filesOf(stem: string): readonly string[] {
    return this.#files.get(stem) ?? [];
  }

  /** How many requests ask the same question. */
  countWithSlug(slug: string): number {
    let count = 0;
    for (const stem of this.#files.keys()) if (hasSlug(stem, slug)) count++;
    return count;
  }

  /** The first takes that may have a placeholder for a secret in their key. A damaged one may be mended yet. */
  async keyedWithSecrets(): Promise<string[]> {
    const mayHaveSecret = (file: string): boolean => {
      const recording = this.session.readIfSound(file);
      return !recording || hasSecretInKey(recording);
    };
    if (!this.isSmall) await this.#outlineAll();
    return this.#firstTakes().filter((file) => this.#outlines.get(file)?.[2] ?? mayHaveSecret(file));
  }

  /** The stems of the few requests that are worth comparing in full. */
  async shortlist({ stem, label, content }: Sought): Promise<string[]> {
    if (this.isSmall) return [...this.#files.keys()];
    await this.#outlineAll();
    const [slug, route, overlapWith] = [slugOf(stem), digest(label), overlapOf(sketchOf(content))];
    const best: { stem: string; score: number }[] = [];
    let count = 0;
    for (const [other, [file = ""]] of this.#files) {
      if (++count % 1000 === 0) await pauseIfBusy();
      const outline = this.#outlines.get(file);
      if (!outline) continue;
      const score =
        overlapWith(outline[1]) +
        (outline[0] === route ? SAME_ROUTE : 0) +
        (hasSlug(other, slug) ? SAME_QUESTION : 0);
      if (score <= (best[SHORTLIST - 1]?.score ?? -1)) continue;
      best.push({ stem: other, score });
      best.sort((a, b) => b.score - a.score).splice(SHORTLIST);
    }
    return best.map((entry) => entry.stem);
  }

  #firstTakes(): string[] {
    return Array.from(this.#files.values(), ([file = ""]) => file);
  }

  #outlineAll(): Promise<void> {
    this.#outlining ??= this.#outlineUnknown();
    return this.#outlining;
  }

  async #outlineUnknown(): Promise<void> {
    const outlines = new Map<string, Outline>();
    const unknown: string[] = [];
    for (const file of this.#firstTakes()) {
      const known = this.#outlines.get(file);
      if (known) outlines.set(file, known);
      else unknown.push(file);
    }
    await eachFact<Outline>(this.session, unknown, {
      name: "requests",
      workOut: (file) => {
        const recording = this.session.readIfSound(file);
        return recording && outlineOf(recording);
      },
      use: (file, outline) => outlines.set(file, outline),
    });
    this.#outlines = outlines;
  }
}

/** Which requests are recorded where. It serves the explanations of misses, which must stay cheap when every test has one. */
export class RequestIndex {
  /** By folder. */
  readonly #sessions = new LRUCache<string, SessionRequests>({
    maxSize: REMEMBERED_REQUESTS,
    sizeCalculation: ({ size }) => size + 100,
  });
  #walk: Promise<Map<string, SessionStore[]>> | undefined;
  #walkExpiresAt = 0;

  constructor(private readonly store: Store) {}

  of(session: SessionStore): SessionRequests {
    const known = this.#sessions.get(session.folder);
    const stamp = session.stamp();
    if (stamp !== undefined && known?.stamp === stamp) return known;
    const isSettled = !session.changedSince(Date.now() - SETTLE_MS);
    const requests = new SessionRequests(session, isSettled ? stamp : undefined, known);
    this.#sessions.set(session.folder, requests);
    return requests;
  }

  /** In a large folder, it may not know yet of a recording that was made a moment ago. */
  async sessionsWith(stem: string): Promise<SessionStore[]> {
    if (!this.#walk || performance.now() > this.#walkExpiresAt) {
      const start = performance.now();
      this.#walkExpiresAt = Infinity;
      this.#walk = this.#walkSessions().finally(() => {
        this.#walkExpiresAt = start + WALK_LIFETIME * (performance.now() - start);
      });
    }
    return (await this.#walk).get(stem) ?? [];
  }

  async #walkSessions(): Promise<Map<string, SessionStore[]>> {
    const holders = new Map<string, SessionStore[]>();
    for (const { session, files } of this.store.walk()) {
      for (const file of files) {
        const stem = stemOf(file);
        const known = holders.get(stem);
        if (!known) holders.set(stem, [session]);
        else if (known.at(-1) !== session) known.push(session);
      }
      await pauseIfBusy();
    }
    return holders;
  }
}
