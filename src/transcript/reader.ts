// Reads a session of any size. A small one is held whole. A large one is read twice: first to learn which recordings
// belong together, and then a group at a time, so that only the conversations in progress are in memory.
import { getOrInsert } from "../core/collections.js";
import { RespoolError } from "../core/errors.js";
import type { Entry, Recording } from "../core/recording.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { withProgress } from "../core/system/progress.js";
import type { Conversation, Session } from "../core/turn.js";
import { currentFiles, eachEntry, inSessionOrder, type StoredEntry } from "../store/entries.js";
import { LARGE_SESSION, type SessionStore } from "../store/store.js";
import { groupsOf, type Ties, tiesOf } from "./groups.js";
import { readSteps } from "./read-steps.js";
import { conversationsFrom, reorder, sessionOf } from "./session.js";
import { callLikeness, executionLikeness, joinExecutions, type Likeness } from "./tool-calls.js";
import { type WovenStep, weave } from "./weave.js";

/** Like a `Session`, but `conversations` can be gone through only once, and `entries` is in order only after that. */
export interface SessionStream extends Omit<Session, "conversations"> {
  conversations: Iterable<Conversation>;
}

interface ReadOptions {
  /** The files to read, in the session's order. Default: all that are current. */
  files?: string[];
  keeps?: (entry: Entry) => boolean;
  /** Leaves out a file that cannot be read, which is otherwise an error. */
  skipsDamaged?: boolean;
  /** A session with this many files or more is read in groups. */
  large?: number;
}

/** An entry that keeps only what relates it to the others, and reads its file whenever the recording is needed. */
class EntryOnDisk implements Entry {
  readonly file: string;
  readonly execution: Likeness | undefined;
  ties: Ties | undefined;
  /** Its index in the session's order. */
  position = 0;

  constructor(
    private readonly store: SessionStore,
    entry: StoredEntry,
    private readonly stamp: string | undefined,
  ) {
    this.file = entry.file;
    this.execution = executionLikeness(entry.recording);
    this.ties = tiesOf(entry);
  }

  get isUnchanged(): boolean {
    return this.store.stamp(this.file) === this.stamp;
  }

  get recording(): Recording {
    const recording = this.store.read(this.file);
    if (recording && this.isUnchanged) return recording;
    throw new RespoolError(
      "changed_meanwhile",
      `${this.store.shown(this.file)} changed while its session was being read. Try again.`,
    );
  }

  load(): Entry {
    return { file: this.file, recording: this.recording };
  }
}

/** Weaves each group when its first entry is reached, and yields the steps in the order that `sessionOf` gives them. */
function* weaveInGroups(entries: EntryOnDisk[], groups: EntryOnDisk[][]): Generator<WovenStep> {
  const beginningAt = new Map(groups.map((group) => [group[0], group]));
  /** The steps that are woven but not yet yielded, by the position at which they are due. Each list is reversed. */
  const waiting = new Map<number, WovenStep[]>();
  for (const entry of withProgress("Rebuilding conversations", entries)) {
    const group = new Map(beginningAt.get(entry)?.map((member) => [member.load(), member]));
    let due = Infinity;
    for (const step of weave(readSteps([...group.keys()])).reverse()) {
      const onDisk = group.get(step.entry as Entry) as EntryOnDisk;
      // A step is due no later than any step that continues it.
      due = Math.min(due, onDisk.position);
      getOrInsert(waiting, due, () => []).push({ ...step, entry: onDisk });
    }
    yield* waiting.get(entry.position)?.reverse() ?? [];
    waiting.delete(entry.position);
  }
}

async function streamOf(name: string, entries: EntryOnDisk[], obsolete: string[]): Promise<SessionStream> {
  for (const [position, entry] of entries.entries()) entry.position = position;
  const groups = await groupsOf(entries);
  // Any execution of a tool may have answered any call of it, so they are paired over the whole session first.
  const calls: (Likeness | undefined)[] = [];
  for (const step of entries.some(({ execution }) => execution) ? weaveInGroups(entries, groups) : []) {
    for (const call of step.calls) calls.push(callLikeness(...call));
    await pauseIfBusy();
  }
  const joined = joinExecutions(calls, entries);
  const causal = new Set<Entry | undefined>();
  function* steps(): Generator<WovenStep> {
    for (const step of weaveInGroups(entries, groups)) {
      causal.add(step.entry);
      yield step;
    }
  }
  return {
    name,
    obsolete,
    conversations: conversationsFrom(steps(), (index) => joined[index]?.load()),
    get entries() {
      return reorder(entries, causal);
    },
  };
}

export async function readSession(store: SessionStore, options: ReadOptions = {}): Promise<SessionStream> {
  const { files, keeps = () => true, skipsDamaged, large = LARGE_SESSION } = options;
  const { manifest, current, obsolete } = files
    ? { current: files, obsolete: [] }
    : currentFiles(store, store.allFiles());
  async function readAll<T extends StoredEntry>(hold: (entry: StoredEntry) => T): Promise<T[]> {
    const held: { file: string; recordedAt: string; entry: T }[] = [];
    for (const entry of eachEntry(store, current, skipsDamaged)) {
      if (keeps(entry))
        held.push({ file: entry.file, recordedAt: entry.recording.recordedAt, entry: hold(entry) });
      await pauseIfBusy();
    }
    const ordered = files ? held : inSessionOrder(held, manifest, ({ recordedAt }) => recordedAt);
    return ordered.map(({ entry }) => entry);
  }

  // A recording may reveal a secret that an earlier one holds too. That changes every stamp, and a second try hides it.
  for (let tries = 0; tries < 2 && current.length >= large; tries++) {
    const stamps = new Map(current.map((file) => [file, store.stamp(file)]));
    const entries = await readAll((entry) => new EntryOnDisk(store, entry, stamps.get(entry.file)));
    stamps.clear();
    if (entries.every(({ isUnchanged }) => isUnchanged)) return streamOf(store.name, entries, obsolete);
  }
  return sessionOf(store.name, await readAll((entry) => entry), obsolete);
}
