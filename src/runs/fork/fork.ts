// A run with `liveFrom` reads its session, and writes to a new one beside it.

import { mkdirSync } from "node:fs";
import { RespoolError } from "../../core/errors.js";
import { type Mode, mayFork } from "../../core/modes.js";
import { forkName } from "../../store/names.js";
import type { SessionStore, Store } from "../../store/store.js";
import { writing } from "../../store/writing.js";
import { overriding } from "../../transcript/safe-names.js";

export function checkMayFork(liveFrom: number | undefined, mode: Mode): void {
  if (liveFrom === undefined || mayFork(mode)) return;
  throw new RespoolError(
    "bad_config",
    `liveFrom (--live-from, RESPOOL_LIVE_FROM) replays some calls and sends the rest to the provider, which the mode ${mode} does not allow. ` +
      "Remove it, or choose the mode auto (--mode auto, or RESPOOL_MODE=auto). When CI is set, the default is strict.",
  );
}

/** Making the folder claims its name, so that two runs at once get a fork each. */
function claimSession(store: Store, original: SessionStore): SessionStore {
  for (let number = 1; ; number++) {
    const session = store.session(forkName(original.name, number));
    if (writing(session, () => mkdirSync(session.folder, { recursive: true }))) return session;
  }
}

export class Fork {
  /** The new session. */
  readonly session: SessionStore;
  /** The new session laid over the original, as the run sees it. Every write goes to the new one. */
  readonly view: SessionStore;
  /** The most user messages that any request of the run has had in its history. */
  mostMessages = 0;
  hasGoneLive: boolean;
  wasLastTurnLive = false;
  #isClosed = false;

  constructor(
    store: Store,
    readonly original: SessionStore,
    readonly liveFrom: number,
  ) {
    this.hasGoneLive = liveFrom === 1;
    const own = claimSession(store, original);
    this.session = own;
    // The catalog keeps the view after the run, and must then see the new session alone.
    const below = (): SessionStore => (this.#isClosed ? own : original);
    const holderOf = (file: string): SessionStore => (own.stamp(file) ? own : below());
    this.view = overriding(own, {
      files: () => [...new Set([...below().files(), ...own.files()])].sort(),
      allFiles: () => [...new Set([...below().allFiles(), ...own.allFiles()])].sort(),
      holds: (stem) => own.holds(stem) || below().holds(stem),
      stamp: (file = "") => (file ? holderOf(file).stamp(file) : `${below().stamp()} ${own.stamp()}`),
      shown: (file = "") => (file ? holderOf(file) : below()).shown(file),
      read: (file) => holderOf(file).read(file),
      readIfSound: (file) => holderOf(file).readIfSound(file),
      formatOf: (file) => holderOf(file).formatOf(file),
      digest: (file) => holderOf(file).digest(file),
      readManifest: () => below().readManifest(),
      // What the run reads is the original's `session.json`, and the fork gets its own at the end.
      writeManifest: () => {},
    });
  }

  close(): void {
    this.#isClosed = true;
  }
}
