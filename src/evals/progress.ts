const SHORTEST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 30_000;

/** Logs how far `work` has come, less often as it goes on. A quick run logs nothing. */
export async function withProgress(
  describe: () => string,
  log: (line: string) => void,
  work: () => Promise<void>,
): Promise<void> {
  const startedAt = Date.now();
  const tick = (): void => {
    const elapsed = Date.now() - startedAt;
    log(`${describe()} (${Math.round(elapsed / 1000)} s)`);
    timer = setTimeout(tick, Math.min(Math.max(elapsed / 4, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)).unref();
  };
  let timer = setTimeout(tick, SHORTEST_PAUSE_MS).unref();
  try {
    await work();
  } finally {
    clearTimeout(timer);
  }
}
