import { getOrInsert } from "../core/collections.js";
import { isPasswordName } from "../core/credentials.js";
import { digest } from "../core/digest.js";
import type { Evidence } from "../core/evidence.js";
import type { Recording } from "../core/recording.js";
import { type Circumstances, evidenceOf, type Today } from "../matching/evidence.js";
import { ignores } from "../matching/rules.js";
import { type Write, Writes } from "../matching/writes.js";
import { keyStemOf } from "../store/names.js";
import type { Lookup } from "./call.js";
import type { Run } from "./run.js";

/** Each caller costs a hash when a credential is not the recorded one, so only the first few are kept. */
const MAX_CALLERS = 20;
const CHANGE_LENGTH = 10;
const NO_WRITES = new Writes();

/** A live call, from when it is sent until it has its answer. */
export interface WatchedCall {
  /** Gives the evidence to store with the answer. A call that failed, or that a model answered, has changed nothing. */
  answered(changedNothing: () => boolean): Evidence | undefined;
  end(): void;
}

/** What one run has seen that evidence is checked against: its writes, its callers, and which calls overlapped. */
export class Witness {
  /** The evidence of the latest call that the run began to record under each stem. Its file may not be there yet. */
  readonly recording = new Map<string, Evidence>();
  /** The stems beside each key's own, as the session last listed them. */
  siblings: ReadonlyMap<string, readonly string[]> | undefined;
  readonly #writes = new Map<string, Writes>();
  /** For each server, the writes of the hooks around the run, followed by its own. */
  readonly #joined = new Map<string, { own: Writes; inherited: number; writes: Writes }>();
  readonly #callers = new Set<string>();
  readonly #inFlight = new Set<{ isBeside: boolean }>();
  readonly #replayed = new Set<string>();
  /** For each server, the keys that were replayed since a write to it was last replayed for the first time. */
  readonly #sinceNewWrite = new Map<string, Set<string> | "all">();

  constructor(private readonly run: Run) {}

  today({ circumstances, kind }: Lookup): Today {
    const { run } = this;
    const { goesLive, replays } = run.policyFor(kind);
    const { host, server } = circumstances;
    // A spread that is followed by new fields takes Node 20 ten times as long, and every lookup comes here.
    return Object.assign({}, circumstances, {
      host: host && {
        name: host.name,
        // A run that only records must not write over the answers of another host.
        isChosen: (host.isChosen && (goesLive || !host.mayBeMadeUp)) || !replays,
      },
      writes: server ? this.#withInherited(server.name) : NO_WRITES,
      goesLive,
      isIgnored: (path) => ignores(run.rules, path),
      callers: this.#callers,
      machineValues: () => run.machineValues(),
      machineVariables: () => run.machineVariables(),
      placeholderOf: (value) => run.scrubber.placeholders.existingFor(value),
    } satisfies Today);
  }

  /** The run's own writes. */
  writesTo(server: string): Writes {
    return getOrInsert(this.#writes, server, () => new Writes());
  }

  #withInherited(server: string): Writes {
    const [own, inherited] = [this.writesTo(server), this.run.enclosure.inherited(server)];
    if (inherited.length === 0) return own;
    let joined = this.#joined.get(server);
    if (joined?.own !== own || joined.inherited !== inherited.length)
      joined = { own, inherited: inherited.length, writes: new Writes(inherited) };
    this.#joined.set(server, joined);
    for (const write of own.all.slice(joined.writes.all.length - inherited.length)) joined.writes.add(write);
    return joined.writes;
  }

  /** Goes back to the writes of an earlier moment. */
  rewind(server: string, writes: Writes): void {
    this.#writes.set(server, writes);
  }

  /** The app has started again, so the writes that it has made so far are no news to any of its calls. */
  startedAgain({ circumstances: { server } }: Lookup): void {
    if (server) this.#sinceNewWrite.set(server.name, "all");
  }

  /** Tells whether the run has replayed the file, and its server has been told nothing new since. */
  mayComeRound({ stem, circumstances: { server } }: Lookup, file: string): boolean {
    const keys = server && this.#sinceNewWrite.get(server.name);
    return this.#replayed.has(file) && (keys === "all" || Boolean(keys?.has(keyStemOf(stem))));
  }

  replayed(
    lookup: Lookup,
    file: string,
    { evidence, recordedAt }: Pick<Recording, "evidence" | "recordedAt">,
  ) {
    const isBeside = this.#arrive(lookup.circumstances);
    const { server } = lookup.circumstances;
    if (!server) return;
    // An older recording names no change. Its time tells it from others, and outlasts a rekey.
    const older = server.mayWrite ? digest(recordedAt).slice(0, CHANGE_LENGTH) : undefined;
    const change = evidence ? evidence.change : older;
    const besideIn = evidence?.besideIn ?? (isBeside ? this.#mark : undefined);
    const isNewWrite = change !== undefined && !this.#replayed.has(file);
    const keys = (isNewWrite ? undefined : this.#sinceNewWrite.get(server.name)) ?? new Set<string>();
    this.#sinceNewWrite.set(server.name, keys === "all" ? keys : keys.add(keyStemOf(lookup.stem)));
    this.#replayed.add(file);
    // Under `repeat: cycle`, a write that comes round within one pass of the app changes nothing more.
    if (change && !this.writesTo(server.name).hasReplayed(file))
      this.#add(server.name, { change, label: lookup.label, isLive: false, besideIn, file });
  }

  goesLive(lookup: Lookup, stem: string): WatchedCall {
    const { server, fields } = lookup.circumstances;
    const evidence = evidenceOf(this.today(lookup));
    this.recording.set(stem, evidence);
    const call = { isBeside: this.#arrive(lookup.circumstances) };
    this.#inFlight.add(call);
    const end = (): void => void this.#inFlight.delete(call);
    let whole: Evidence | undefined;
    const finish = (changedNothing: () => boolean): Evidence => {
      end();
      if (!server) return evidence;
      const besideIn = call.isBeside ? this.#mark : undefined;
      // The key leaves out a password, a doubtful secret and a label, and yet another one makes another write.
      const unkeyed = [evidence.secrets, passwordsIn(evidence), ...Object.entries(fields ?? {})];
      const written = JSON.stringify([keyStemOf(stem), ...unkeyed]);
      const change =
        server.mayWrite && !changedNothing() ? digest(written).slice(0, CHANGE_LENGTH) : undefined;
      if (change) this.#add(server.name, { change, label: lookup.label, isLive: true, besideIn });
      return { ...evidence, change, besideIn };
    };
    return {
      end,
      answered: (changedNothing) => {
        whole ??= finish(changedNothing);
        return Object.values(whole).some((part) => part !== undefined) ? whole : undefined;
      },
    };
  }

  get #mark(): string {
    return this.run.id.slice(0, 8);
  }

  /** Returns whether the call has come while others are live. */
  #arrive({ caller, server }: Circumstances): boolean {
    for (const value of Object.values(caller ?? {}))
      if (this.#callers.size < MAX_CALLERS) this.#callers.add(value);
    for (const other of this.#inFlight) other.isBeside = true;
    return this.#inFlight.size > 0 || server?.laterRound?.isBeside === true;
  }

  #add(server: string, write: Write): void {
    this.writesTo(server).add(write);
    this.run.enclosure.handOn(server, write);
  }
}

const passwordsIn = ({ caller = {} }: Evidence): [string, string][] =>
  Object.entries(caller).filter(([name]) => isPasswordName(name));
