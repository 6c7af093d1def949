import { expect, onTestFinished, test, vi } from "vitest";
import { say, showProgress } from "../../src/cli/output.ts";
import { displayProgress, withProgress } from "../../src/core/system/progress.ts";

/** What stderr gets while three items take `ms` each. */
function written({ isTTY, ms }, act = () => {}) {
  const chunks = [];
  let now = 0;
  vi.stubEnv("TERM", "xterm");
  vi.spyOn(performance, "now").mockImplementation(() => now);
  vi.spyOn(process, "stderr", "get").mockReturnValue({ isTTY, write: (text) => chunks.push(text) });
  displayProgress(showProgress);
  onTestFinished(() => {
    displayProgress(undefined);
    vi.unstubAllEnvs();
  });
  for (const item of withProgress("Reading", [1, 2, 3])) {
    now += ms;
    act(item);
  }
  vi.restoreAllMocks();
  return chunks.join("");
}

test("long work is counted on a terminal, and the line is wiped at the end", () => {
  expect(written({ isTTY: true, ms: 1000 })).toBe(
    "\rrespool: Reading: 1 of 3\x1b[K\rrespool: Reading: 2 of 3\x1b[K\r\x1b[K",
  );
});

test("a pipe gets no progress, and neither does quick work", () => {
  expect(written({ isTTY: false, ms: 1000 })).toBe("");
  expect(written({ isTTY: true, ms: 100 })).toBe("");
});

test("a message does not run into the progress", () => {
  expect(written({ isTTY: true, ms: 500 }, (item) => item === 3 && say("Done."))).toBe(
    "\rrespool: Reading: 2 of 3\x1b[K\r\x1b[Krespool: Done.\n",
  );
});
