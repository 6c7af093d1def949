import { expect, test, vi } from "vitest";
import { retryWhileBusy } from "../../../src/core/system/busy-files.ts";

const failing = (...codes) =>
  vi.fn(() => {
    const code = codes.shift();
    if (code) throw Object.assign(new Error(code), { code });
  });
const noPause = () => {};

test("on Windows a file that a scanner holds for a moment is changed after all", () => {
  const change = failing("EPERM", "EBUSY", "EACCES");
  retryWhileBusy(change, "win32", noPause);
  expect(change).toHaveBeenCalledTimes(4);
});

test.for([
  ["a file that stays held", "win32", "EPERM", 10],
  ["a missing file", "win32", "ENOENT", 1],
  ["a refusal elsewhere", "linux", "EPERM", 1],
])("%s is an error", ([, platform, code, tries]) => {
  const change = failing(...Array(20).fill(code));
  expect(() => retryWhileBusy(change, platform, noPause)).toThrow(code);
  expect(change).toHaveBeenCalledTimes(tries);
});
