// A session of any size, of which only the conversations in progress are in memory.
import { RespoolError } from "../core/errors.js";
import type { Entry, Recording } from "../core/recording.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { withProgress } from "../core/system/progress.js";
import type { Conversation, Session, ToolEntry } from "../core/turn.js";
import { currentFiles, inSessionOrder } from "../store/entries.js";
import { LARGE_SESSION, type SessionStore } from "../store/store.js";
import { addSteps, inGroups, type Ties, tiesOf } from "./groups.js";
import { readSteps } from "./read-steps.js";
import { reorder, sessionOf } from "./session.js";
import { callLikeness, executionLikeness, joinExecutions, type Likeness } from "./tool-calls.js";
import { conversationsFrom, type Strand, strandsOf } from "./weave.js";

/** Like a `Session`, but go through `conversations` once, and ask for `entries` after that. */
export interface SessionStream extends Omit<Session, "conversations"> {
  conversations: Iterable<Conversation>;
}

interface Choice {
  /** The files to read, in the session's order. Default: all that are current. */
  files?: string[];
  keeps?: (entry: Entry) => boolean;
  /** From this many files on, the session is not held as a whole. */
  large?: number;
}

/** An entry that reads its file each time, and keeps only what relates it to the others. */
class Surveyed implements Entry {
  /** In the session's order. */
  place = 0;

  constructor(
    private readonly store: SessionStore,
    readonly file: string,
    private readonly stamp: string | undefined,
    readonly recordedAt: string,
    public ties: Ties | undefined,
    readonly execution: Likeness | undefined,
  ) {}

  get isCurrent(): boolean {
    return this.store.stamp(this.file) === this.stamp;
  }

  get recording(): Recording {
    const recording = this.store.read(this.file);
    if (recording && this.isCurrent) return recording;
    throw new RespoolError(
      "changed_meanwhile",
      `${this.store.shown(this.file)} changed while its session was being read. Try again.`,
    );
  }

  read(): Entry {
    return { file: this.file, recording: this.recording };
  }
}

type Tied = Surveyed & { ties: Ties };

async function groupsOf(entries: Surveyed[]): Promise<Surveyed[][]> {
  const tied = entries.filter((entry): entry is Tied => entry.ties !== undefined);
  const groups = inGroups(tied);
  const partial = groups.filter((group) => group.some(({ ties }) => ties.isPartial));
  for (const group of withProgress("Following references", partial)) {
    addSteps(new Map(group.map((entry) => [entry.read(), entry.ties])));
    await pauseIfBusy();
  }
  const complete = partial.length > 0 ? inGroups(tied) : groups;
  for (const entry of entries) entry.ties = undefined;
  return complete;
}

/** The strands of all groups, in the order that weaving the whole session gives. A group is read when it begins. */
function* strandsInOrder(entries: Surveyed[], groups: Surveyed[][]): Generator<Strand & { of: Surveyed }> {
  const beginning = new Map(groups.map((group) => [group[0], group]));
  /** By the place at which they come, and there the last first. */
  const due = new Map<number, (Strand & { of: Surveyed })[]>();
  for (const entry of withProgress("Rebuilding conversations", entries)) {
    const group = new Map<Entry | undefined, Surveyed>(beginning.get(entry)?.map((one) => [one.read(), one]));
    // A step moves up to stand before a step that continues it.
    let place = Infinity;
    for (const strand of strandsOf(readSteps([...group.keys()] as Entry[])).reverse()) {
      const of = group.get(strand.entry) as Surveyed;
      place = Math.min(place, of.place);
      if (!due.has(place)) due.set(place, []);
      due.get(place)?.push({ ...strand, of });
    }
    yield* due.get(entry.place)?.reverse() ?? [];
    due.delete(entry.place);
  }
}

async function streamOf(entries: Surveyed[]): Promise<Pick<SessionStream, "conversations" | "entries">> {
  for (const [place, entry] of entries.entries()) entry.place = place;
  const groups = await groupsOf(entries);
  // Any call may have been answered by any execution of its tool, so those are paired over the whole session.
  const ran = new Map(
    entries.flatMap((entry) => (entry.execution ? [[entry.execution, entry] as const] : [])),
  );
  const made: (Likeness | undefined)[] = [];
  for (const { calls } of ran.size > 0 ? strandsInOrder(entries, groups) : []) {
    for (const call of calls) made.push(callLikeness(...call));
    await pauseIfBusy();
  }
  const joined = joinExecutions(made, ran);
  const causal = new Set<Surveyed>();
  function* strands(): Generator<Strand> {
    for (const strand of strandsInOrder(entries, groups)) {
      causal.add(strand.of);
      yield strand;
    }
  }
  return {
    conversations: conversationsFrom(strands(), (number) => joined[number]?.read() as ToolEntry | undefined),
    get entries() {
      return reorder(entries, causal);
    },
  };
}

/** It gives what `readSession` does. A large session is read once to see what belongs together, and then in groups. */
export async function streamSession(store: SessionStore, choice: Choice = {}): Promise<SessionStream> {
  const { keeps = () => true, large = LARGE_SESSION } = choice;
  const {
    manifest,
    current: files,
    obsolete,
  } = choice.files ? { current: choice.files, obsolete: [] } : currentFiles(store);
  const readAll = async <T extends { file: string }>(
    take: (entry: Entry & { file: string }, stamp?: string) => T,
    recordedAt: (taken: T) => string,
  ): Promise<T[]> => {
    const taken: T[] = [];
    for (const file of withProgress("Reading recordings", files)) {
      const [stamp, recording] = [store.stamp(file), store.read(file)];
      if (recording && keeps({ file, recording })) taken.push(take({ file, recording }, stamp));
      await pauseIfBusy();
    }
    return choice.files ? taken : inSessionOrder(taken, manifest, recordedAt);
  };

  // A recording may name a secret that an earlier one holds. That changes every stamp, and a second reading knows it.
  for (let readings = 0; readings < 2 && files.length >= large; readings++) {
    const entries = await readAll(
      (entry, stamp) => {
        const { file, recording } = entry;
        return new Surveyed(
          store,
          file,
          stamp,
          recording.recordedAt,
          tiesOf(entry),
          executionLikeness(recording),
        );
      },
      ({ recordedAt }) => recordedAt,
    );
    if (entries.every(({ isCurrent }) => isCurrent))
      return Object.assign(await streamOf(entries), { name: store.name, obsolete });
  }
  const entries = await readAll(
    (entry) => entry,
    ({ recording }) => recording.recordedAt,
  );
  return sessionOf(store.name, entries, obsolete);
}
