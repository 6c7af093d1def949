import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { startProcess } from "../../../src/core/system/start-process.ts";

vi.mock("node:child_process", async (original) => ({
  ...(await original()),
  spawnSync: vi.fn(() => ({ status: 1 })),
}));

test("on Windows an abort asks for the whole tree to end, and never once the child has gone", async () => {
  const abort = new AbortController();
  const child = startProcess(
    process.execPath,
    ["-e", "setTimeout(() => {}, 60000)"],
    { signal: abort.signal },
    "win32",
  );
  const aborted = once(child, "error");
  const exited = new Promise((resolve) => child.once("exit", resolve));
  abort.abort();
  // Here taskkill fails, and the child alone is ended.
  await Promise.all([aborted, exited]);
  expect(child.kill()).toBe(false);
  expect(spawnSync.mock.calls).toEqual([
    ["taskkill", ["/pid", String(child.pid), "/t", "/f"], expect.anything()],
  ]);
});
