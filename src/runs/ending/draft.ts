import type { Recording } from "../../core/recording.js";
import { holdsError } from "../../dialects/errors.js";
import { byTime, currentFiles, eachEntry, type StoredEntry } from "../../store/entries.js";
import { ifSound, serializeRecording } from "../../store/format.js";
import { fileName } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";
import type { Trashed } from "../../store/trash.js";
import { writing } from "../../store/writing.js";
import { overriding } from "../../transcript/safe-names.js";
import { sessionOf } from "../../transcript/session.js";

/** For each conversation of the entries, the files of its turns, in order. */
export const filesOfTurns = (entries: StoredEntry[]): string[][] =>
  sessionOf("", entries.sort(byTime)).conversations.map(({ turns }) =>
    turns.flatMap(({ entry }) => entry?.file ?? []),
  );

/** For each file that holds a turn, how many turns follow it in its longest conversation. */
function turnsAfter(entries: StoredEntry[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const files of filesOfTurns(entries))
    for (const [index, file] of files.entries())
      counts.set(file, Math.max(counts.get(file) ?? 0, files.length - 1 - index));
  return counts;
}

/**
 * The answers of `record` or a refresh that would change how the session replays. Each is saved in the trash at once,
 * and they enter the session together when the run passes.
 */
export class Draft {
  /** The session as the run sees it: with the answers that wait, under the names that they will get. */
  readonly view: SessionStore;
  /** Once one answer waits, all later ones do, since they may carry on from it. */
  isOpen = false;
  /** A run that otherwise only adds recordings has set out to replace one. */
  isRefreshing = false;
  /** Each answer is in memory too, since another run of the session may move its file within the trash. */
  readonly #waiting = new Map<string, { recording: Recording; trashed: Trashed }>();
  #hadRecordings: boolean | undefined;

  constructor(readonly session: SessionStore) {
    const waiting = this.#waiting;
    this.view = overriding(session, {
      read: (file) => waiting.get(file)?.recording ?? session.read(file),
      readIfSound: (file) => waiting.get(file)?.recording ?? session.readIfSound(file),
      holds: (stem) => waiting.has(fileName(stem, 1)) || session.holds(stem),
      stamp: (file = "") => waiting.get(file)?.trashed.path ?? session.stamp(file),
    });
  }

  /** Whether the session held anything when the run first asked. */
  get hadRecordings(): boolean {
    this.#hadRecordings ??= writing(this.session, () => this.session.files().length > 0);
    return this.#hadRecordings;
  }

  beginRefresh(): void {
    this.isOpen = this.isRefreshing = true;
  }

  get size(): number {
    return this.#waiting.size;
  }

  has(file: string): boolean {
    return this.#waiting.has(file);
  }

  /** Saves an answer that takes the place of any recording of its name. */
  write(file: string, recording: Recording): void {
    const { session } = this;
    const isTaken = session.stamp(file) !== undefined;
    this.isOpen ||= isTaken;
    if (!this.isOpen) {
      session.replace(file, recording);
      return;
    }
    const earlier = this.#waiting.get(file);
    writing(session, () => {
      const trashed = session.trash.put(file, serializeRecording(recording), !isTaken);
      this.#waiting.set(file, { recording, trashed });
      earlier?.trashed.erase();
    });
  }

  /** Renames a take that the run wrote. Returns false when the name is not to be had. */
  move(from: string, to: string): boolean {
    const answer = this.#waiting.get(from);
    if (!answer) return this.session.move(from, to);
    if (this.has(to)) return false;
    const { recording, trashed } = answer;
    this.write(to, recording);
    this.#waiting.delete(from);
    writing(this.session, () => trashed.erase());
    return true;
  }

  /** Whether an error would take the place of a success. */
  bringsNewError(): boolean {
    const { session } = this;
    const isError = (recording: Recording | undefined): boolean =>
      Boolean(recording && holdsError(recording));
    const errors = [...this.#waiting].flatMap(([file, { recording }]) => (isError(recording) ? file : []));
    if (errors.length === 0) return false;
    if (errors.some((file) => session.readIfSound(file) && !isError(session.readIfSound(file)))) return true;
    // A later turn has a new key each time that it is recorded, so only the count shows whether its error is new.
    return errors.length > session.files().filter((file) => isError(session.readIfSound(file))).length;
  }

  /** Whether a turn that would be replaced has more turns after it than its new version has. */
  cutsConversationShort(): boolean {
    const { session } = this;
    const old = [...eachEntry(session, ifSound(() => currentFiles(session))?.current ?? [], true)];
    const renewed = [...eachEntry(this.view, [...this.#waiting.keys()], true)];
    const [before, after] = [turnsAfter(old), turnsAfter(renewed)];
    return [...after].some(([file, count]) => count < (before.get(file) ?? 0));
  }

  /** Puts the answers into the session. It never waits, so that Ctrl-C takes effect before it or after it. */
  commit(): void {
    const { session } = this;
    // Later turns go first, so that a crash leaves no new turn without those that follow it.
    for (const [file, { recording, trashed }] of [...this.#waiting].reverse()) {
      writing(session, () => trashed.moveOut(() => session.replace(file, recording)));
    }
    this.close();
  }

  /** Leaves what still waits in the trash, and the view then shows the session as it is. */
  close(): void {
    this.#waiting.clear();
  }
}
