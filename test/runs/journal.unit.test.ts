import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Journal } from "../../src/runs/report/journal.ts";

const saving = (bytes) => ({ durationMs: 5, bytes, spending: vi.fn(() => ({ tokens: 10, costUsd: 0.5 })) });

test("a replay is priced when the counts are read, once, for its own run and for the proxy", () => {
  const proxy = new Journal();
  const [run, other] = [new Journal(proxy), new Journal(proxy)];
  const saved = saving(2000);
  run.served("replayed", saved);
  expect(saved.spending).not.toHaveBeenCalled();
  expect(other.counts).toMatchObject({ replayed: 0, tokensSaved: 0, usdSaved: 0 });
  for (const { counts } of [run, proxy])
    expect(counts).toMatchObject({ replayed: 1, msSaved: 5, tokensSaved: 10, usdSaved: 0.5 });
  expect(saved.spending).toHaveBeenCalledOnce();
});

test("replies do not pile up in a proxy whose counts nobody reads", async () => {
  const saved = saving(100_000_000);
  new Journal().served("replayed", saved);
  await setImmediate();
  expect(saved.spending).toHaveBeenCalledOnce();
});
