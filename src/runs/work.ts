import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Recording } from "../core/recording.js";

/** A call that is being read or looked up, a live API call, or a tool that runs in the app. */
type Kind = "lookup" | Recording["kind"];

interface Task {
  kind: Kind;
  done: Promise<unknown>;
  abandon?: AbortController;
}

const FINISH_GRACE_MS = 30_000;
const HURRIED_GRACE_MS = 1000;

/** What a run has under way. The run ends only when that has, so that a slow lookup's miss still fails it. */
export class Work {
  readonly #tasks = new Set<Task>();
  #graceMs = FINISH_GRACE_MS;
  #isOver = false;

  get isIdle(): boolean {
    return this.#tasks.size === 0;
  }

  /** `abandoned` aborts when the run will wait no longer. */
  track<T>(kind: Recording["kind"], start: (abandoned: AbortSignal) => Promise<T>): Promise<T> {
    const abandon = new AbortController();
    if (this.#isOver) abandon.abort();
    return this.#hold(kind, start(abandon.signal), abandon);
  }

  trackLookup<T>(done: Promise<T>): Promise<T> {
    return this.#hold("lookup", done);
  }

  #hold<T>(kind: Kind, done: Promise<T>, abandon?: AbortController): Promise<T> {
    const task = { kind, abandon, done };
    const forget = (): void => void this.#tasks.delete(task);
    this.#tasks.add(task);
    done.then(forget, forget);
    return done;
  }

  /** Shortens the wait at the end of the run, because somebody has asked respool to stop. */
  hurry(): void {
    this.#graceMs = HURRIED_GRACE_MS;
  }

  /** Gives lookups and API calls time to end. A tool runs in the app, which is done with the run. */
  async settle(): Promise<void> {
    if (this.isIdle) return;
    const late = sleep(this.#graceMs, undefined, { ref: false });
    await Promise.race([this.#allDone(["lookup", "http"]), late]);
    this.#isOver = true;
    for (const { abandon } of this.#tasks) abandon?.abort();
    // A user's callback cannot be aborted, so this wait has an end too.
    await Promise.race([this.#allDone(["http", "tool"]), sleep(HURRIED_GRACE_MS, undefined, { ref: false })]);
  }

  async #allDone(kinds: Kind[]): Promise<void> {
    for (;;) {
      const tasks = [...this.#tasks].filter(({ kind }) => kinds.includes(kind));
      if (tasks.length === 0) return;
      await Promise.allSettled(tasks.map(({ done }) => done));
      // A task that has just ended may start the next one of its call.
      await setImmediate();
    }
  }
}
