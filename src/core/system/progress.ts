/** Shows how far some long work has come. Without a text, that work has ended. */
export type ProgressDisplay = (text?: string) => void;

const QUIET_MS = 1000;
const REDRAW_MS = 100;
let display: ProgressDisplay | undefined;

/** Sets the display. Only a command that has the terminal to itself may do so. */
export function displayProgress(on: ProgressDisplay | undefined): void {
  display = on;
}

function* counting<T>(doing: string, items: Iterable<T>, show: ProgressDisplay): Generator<T> {
  const ofAll = Array.isArray(items) ? ` of ${items.length.toLocaleString("en-US")}` : "";
  let drawAt = performance.now() + QUIET_MS;
  let isShown = false;
  let done = 0;
  try {
    for (const item of items) {
      if (performance.now() >= drawAt) {
        show(`${doing}: ${done.toLocaleString("en-US")}${ofAll}`);
        [drawAt, isShown] = [performance.now() + REDRAW_MS, true];
      }
      yield item;
      done++;
    }
  } finally {
    if (isShown) show();
  }
}

/** Yields the items, and counts them on the display once the loop takes long. The loop must print nothing. */
export const withProgress = <T>(doing: string, items: Iterable<T>): Iterable<T> =>
  display ? counting(doing, items, display) : items;
