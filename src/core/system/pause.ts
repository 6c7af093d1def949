import { setImmediate } from "node:timers/promises";

const SLICE_MS = 10;
let resumedAt = 0;

/** A long scan awaits this between files, so that it does not hold up the replays of the proxy that it runs in. */
export async function pauseIfBusy(): Promise<void> {
  if (performance.now() - resumedAt < SLICE_MS) return;
  await setImmediate();
  resumedAt = performance.now();
}

let lastTurn: Promise<void> = Promise.resolve();

/** Gives each caller a turn of the event loop to itself, so that however many wait, a replay is served between any two. */
export function ownTurn(): Promise<void> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}
