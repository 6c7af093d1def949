/** Shows how far some long work has come. Without a text, that work has ended. */
export type ProgressDisplay = (text?: string) => void;

const QUIET_MS = 1000;
const REDRAW_MS = 100;
let display: ProgressDisplay | undefined;

/** Only a command that has the terminal to itself sets one. */
export function displayProgress(on: ProgressDisplay | undefined): void {
  display = on;
}

function* counting<T>(doing: string, items: readonly T[], show: ProgressDisplay): Generator<T> {
  let drawAt = performance.now() + QUIET_MS;
  let isShown = false;
  try {
    for (const [done, item] of items.entries()) {
      if (performance.now() >= drawAt) {
        show(`${doing}: ${done.toLocaleString("en-US")} of ${items.length.toLocaleString("en-US")}`);
        [drawAt, isShown] = [performance.now() + REDRAW_MS, true];
      }
      yield item;
    }
  } finally {
    if (isShown) show();
  }
}

/** The items, counted on the display once going through them takes long. Print nothing in such a loop. */
export const withProgress = <T>(doing: string, items: readonly T[]): Iterable<T> =>
  display ? counting(doing, items, display) : items;
