import { expect, onTestFinished, test, vi } from "vitest";
import { callUser } from "../../src/matching/rules.ts";

test("a sanitize that never resolves is an error that names it", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const failed = callUser("sanitize", () => new Promise(() => {})).catch((error) => error);
  await vi.runAllTimersAsync();
  expect(await failed).toMatchObject({
    code: "callback_failed",
    message: expect.stringContaining("The sanitize callback did not finish"),
  });
});
