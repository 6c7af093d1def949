import { LRUCache } from "lru-cache";
import { groupBy } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { routeLabel } from "../core/exchange.js";
import type { Json } from "../core/json.js";
import { pauseIfBusy } from "../core/pause.js";
import { overlap, type Sketch, sketchOf } from "../matching/likeness.js";
import { eachFact } from "./catalog-file.js";
import { parseFileName, slugOf, takeOf } from "./names.js";
import { SETTLE_MS, type SessionStore, type Store } from "./store.js";

/** A request or a tool's input, and where it went. */
interface Sought {
  stem: string;
  /** The route, or `tool <name>`. */
  label: string;
  content: Json | undefined;
}

interface Sketched {
  slug: string;
  /** A digest. */
  label: string;
  sketch: Sketch;
}

/** As it is kept on disk: the label's digest, and the sketch in base64. */
type Packed = [label: string, sketch: string];

const packed = (label: string, content: Json | undefined): Packed => [
  digest(label),
  Buffer.from(sketchOf(content).buffer).toString("base64"),
];

const unpacked = (stem: string, [label, sketch]: Packed): Sketched => ({
  slug: slugOf(stem),
  label,
  sketch: new Int32Array(new Uint8Array(Buffer.from(sketch, "base64")).buffer),
});

const SHORTLIST = 8;
const SAME_ROUTE = 2;
const SAME_QUESTION = 0.25;
const REMEMBERED_REQUESTS = 1_000_000;
/** A walk over all sessions is good for this many times as long as it took, so walks take a bounded share of the time. */
const WALK_LIFETIME = 20;

const stemOf = (file: string): string => parseFileName(file)?.stem ?? file;
/** The requests that one session held at one moment. */
export class SessionRequests {
  /** By stem. */
  readonly #files: Map<string, string[]>;
  /** A stem stands for one request, so its sketch never goes out of date. */
  #sketches: Map<string, Sketched>;
  #sketching: Promise<void> | undefined;

  constructor(
    private readonly session: SessionStore,
    /** Absent when the folder may change again unseen. */
    readonly stamp: string | undefined,
    earlier?: SessionRequests,
  ) {
    this.#files = groupBy(session.files(), stemOf);
    this.#sketches = earlier ? earlier.#sketches : new Map();
  }

  get size(): number {
    return this.#files.size;
  }

  /** In the order of their takes. */
  filesOf(stem: string): string[] {
    return (this.#files.get(stem) ?? []).toSorted((a, b) => takeOf(a) - takeOf(b));
  }

  /** The stems of the few requests that are worth comparing in full. */
  async shortlist({ stem, label, content }: Sought): Promise<string[]> {
    if (this.size <= SHORTLIST) return [...this.#files.keys()];
    this.#sketching ??= this.#sketchAll();
    await this.#sketching;
    const [slug, route, sketch] = [slugOf(stem), digest(label), sketchOf(content)];
    const best: { stem: string; score: number }[] = [];
    let count = 0;
    for (const [other, known] of this.#sketches) {
      if (++count % 1000 === 0) await pauseIfBusy();
      const score =
        overlap(sketch, known.sketch) +
        (known.label === route ? SAME_ROUTE : 0) +
        (known.slug === slug ? SAME_QUESTION : 0);
      if (score <= (best[SHORTLIST - 1]?.score ?? -1)) continue;
      best.push({ stem: other, score });
      best.sort((a, b) => b.score - a.score).splice(SHORTLIST);
    }
    return best.map((entry) => entry.stem);
  }

  async #sketchAll(): Promise<void> {
    const known = new Map(this.#sketches);
    const unknown = [...this.#files].flatMap(([stem, [file = ""]]) => (known.has(stem) ? [] : file));
    await eachFact<Packed>(this.session, unknown, {
      name: "requests",
      workOut: (file) => this.#sketch(file),
      use: (file, fact) => known.set(stemOf(file), unpacked(stemOf(file), fact)),
    });
    const sketches = new Map<string, Sketched>();
    for (const stem of this.#files.keys()) {
      const sketched = known.get(stem);
      if (sketched) sketches.set(stem, sketched);
    }
    this.#sketches = sketches;
  }

  #sketch(file: string): Packed | undefined {
    const recording = this.session.readIfSound(file);
    if (!recording) return undefined;
    return recording.kind === "tool"
      ? packed(`tool ${recording.toolName}`, recording.input)
      : packed(routeLabel(recording.request), recording.request.body);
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
      for (const stem of new Set(files.map(stemOf))) {
        const known = holders.get(stem);
        if (known) known.push(session);
        else holders.set(stem, [session]);
      }
      await pauseIfBusy();
    }
    return holders;
  }
}
