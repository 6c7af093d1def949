// Under `repeat: cycle`, one run sees the app many times. When the app starts again, the run goes back to the writes and
// the takes that the app's last pass began with, so that the same calls find the same answers.
import { LRUCache } from "lru-cache";
import { getOrInsert } from "../../core/collections.js";
import type { Writes } from "../../matching/writes.js";
import type { Lookup } from "../../runs/call.js";
import { perRun, type Run } from "../../runs/run.js";

const MAX_PASSES = 100;

/** How far the run had got with one server. Taking one copies nothing, since a client may connect anew for each call. */
interface Position {
  writes: Writes;
  writeCount: number;
  /** The take that was next, for each stem that has been used since. */
  upcoming: Map<string, number>;
}

/** The calls of one MCP connection, or those from one repeat of the model's calls to the next. */
interface Pass {
  start: Position;
  keys: Set<string>;
}

class ServerPasses {
  /** The passes since which no other has written. An app may repeat an older pass in order to read such a write. */
  readonly #current = new Map<string, Pass>();
  readonly #begun = new LRUCache<string, true>({
    max: MAX_PASSES,
    dispose: (_, name) => this.#current.delete(name),
  });
  #wholeRun: Pass | undefined;

  constructor(
    private readonly run: Run,
    private readonly server: string,
  ) {}

  /** Notes a call before it uses a take of `stem`. `names` are those of the passes that it belongs to. */
  note({ stem: key, circumstances }: Lookup, stem: string, names: string[]): void {
    const begin = (): Pass => ({ start: this.#position(), keys: new Set() });
    this.#wholeRun ??= begin();
    this.#wholeRun.keys.add(key);
    for (const name of names) {
      if (!this.#begun.get(name)) {
        this.#begun.set(name, true);
        this.#current.set(name, begin());
      }
      this.#current.get(name)?.keys.add(key);
    }
    this.#remember(stem);
    if (!circumstances.server?.mayWrite) return;
    for (const name of this.#current.keys()) if (!names.includes(name)) this.#current.delete(name);
  }

  /** Goes back to the start of an earlier pass that made this call, and stays there if `find` then has an answer. */
  findInEarlier<Found>(lookup: Lookup, names: string[], find: () => Found | undefined): Found | undefined {
    const { goesLive } = this.run.policyFor(lookup.kind);
    // A REST server is asked again wherever that is allowed.
    if (goesLive && lookup.kind === "http") return undefined;
    const kindsBegun = names.filter((name) => !this.#begun.has(name)).map(kindOf);
    const latestFirst = [...this.#begun.keys()];
    // A round comes first, since it may span many connections.
    const earlier = kindsBegun.flatMap((kind) =>
      latestFirst.filter((name) => kindOf(name) === kind).flatMap((name) => this.#current.get(name) ?? []),
    );
    if (!goesLive && this.#wholeRun) earlier.push(this.#wholeRun);
    const repeated = earlier.filter(({ keys }) => keys.has(lookup.stem));
    if (repeated.length === 0) return undefined;
    const now = this.#position();
    for (const { start } of repeated) {
      this.#goTo(start, now);
      const found = find();
      if (found) return found;
    }
    this.#goTo(now, now);
    return undefined;
  }

  #position(): Position {
    const writes = this.run.witness.writesTo(this.server);
    return { writes, writeCount: writes.all.length, upcoming: new Map() };
  }

  /** Saves a stem's next take in every position, before that take is used. */
  #remember(stem: string, another?: Position): void {
    const number = this.run.takes.upcoming(stem);
    const starts = [this.#wholeRun, ...this.#current.values()].map((pass) => pass?.start);
    for (const position of [another, ...starts])
      if (position && !position.upcoming.has(stem)) position.upcoming.set(stem, number);
  }

  /** `now` is the position to come back to. */
  #goTo({ writes, writeCount, upcoming }: Position, now: Position): void {
    const { witness, takes } = this.run;
    witness.rewind(this.server, writes.upTo(writeCount));
    for (const [stem, number] of upcoming) {
      if (takes.upcoming(stem) === number) continue;
      this.#remember(stem, now);
      takes.rewind(stem, number);
    }
  }
}

const kindOf = (name: string): string => name.slice(0, name.indexOf(" "));

/** What one run knows of the app's passes. */
class Reruns {
  readonly #servers = new Map<string, ServerPasses>();
  #round = 0;
  /** The model's calls that have started over in this round. One that does so again begins the next round. */
  readonly #startedOver = new Set<string>();

  constructor(private readonly run: Run) {}

  modelCallStartedOver(stem: string): void {
    if (this.#round === 0 || this.#startedOver.has(stem)) {
      this.#round++;
      this.#startedOver.clear();
    }
    this.#startedOver.add(stem);
  }

  note(lookup: Lookup, stem: string): void {
    this.#passesOf(lookup)?.note(lookup, stem, this.#namesOf(lookup));
  }

  findInEarlierPass<Found>(lookup: Lookup, find: () => Found | undefined): Found | undefined {
    return this.#passesOf(lookup)?.findInEarlier(lookup, this.#namesOf(lookup), find);
  }

  #namesOf({ connection }: Lookup): string[] {
    return [`round ${this.#round}`, ...(connection === undefined ? [] : [`connection ${connection}`])];
  }

  #passesOf({ circumstances: { server } }: Lookup): ServerPasses | undefined {
    if (!server) return undefined;
    return getOrInsert(this.#servers, server.name, () => new ServerPasses(this.run, server.name));
  }
}

export const rerunsOf = perRun((run) => new Reruns(run));
