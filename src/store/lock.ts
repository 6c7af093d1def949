// A lock is an empty hidden folder, which git never commits.

import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type * as Lockfile from "proper-lockfile";
import { hasCode } from "../core/errors.js";
import { sleepSync } from "../core/system/busy-files.js";

/** A holder renews its lock every second. One that has not for this long is taken to be dead. */
const STALE_MS = 6000;
const RETRY_MS = 25;
const UPKEEP_PATIENCE_MS = 120_000;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

let library: typeof Lockfile | undefined;

function lockfile(): typeof Lockfile {
  if (library) return library;
  const known = new Set(SIGNALS.flatMap((signal) => process.listeners(signal)));
  library = createRequire(import.meta.url)("proper-lockfile") as typeof Lockfile;
  // Its listeners end the process when they are the only ones. They go first, while a `once` listener still counts.
  for (const signal of SIGNALS)
    for (const listener of process.listeners(signal))
      if (!known.has(listener)) process.off(signal, listener).prependListener(signal, listener);
  return library;
}

/** Gives the function that unlocks, or nothing while somebody else has the lock. */
function tryLock(folder: string, name: string): (() => void) | undefined {
  const path = join(folder, name);
  let isLost = false;
  // Whoever holds a lock checks each file before changing it, so one that was taken over is no reason to crash.
  const onCompromised = (): void => {
    isLost = true;
  };
  try {
    mkdirSync(folder, { recursive: true });
    const options = { lockfilePath: path, realpath: false, stale: STALE_MS, update: 1000, onCompromised };
    const unlock = lockfile().lockSync(path, options);
    return () => isLost || unlock();
  } catch (error) {
    // A prune may just have removed the empty folder.
    if (hasCode(error, "ELOCKED", "ENOENT")) return undefined;
    throw error;
  }
}

/** The lock of all that deletes or renames in a session. Nothing when it is still held after two minutes. */
export async function lockUpkeep(folder: string): Promise<(() => void) | undefined> {
  for (let waited = 0; waited < UPKEEP_PATIENCE_MS; waited += RETRY_MS) {
    const unlock = tryLock(folder, ".upkeep.lock");
    if (unlock) return unlock;
    await sleep(RETRY_MS);
  }
  return undefined;
}

/** For the moment between finding a name free and taking it. It blocks, as the store does. */
export function whileNaming<T>(folder: string, act: () => T): T {
  for (let waited = 0; waited < 3 * STALE_MS; waited += RETRY_MS) {
    const unlock = tryLock(folder, ".naming.lock");
    if (unlock) {
      try {
        return act();
      } finally {
        unlock();
      }
    }
    sleepSync(RETRY_MS);
  }
  throw new Error("another process keeps the folder locked");
}
