import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Store } from "../../src/store/store.ts";
import { writeFailure } from "../../src/store/writing.ts";
import { temporaryDir } from "../support/setting.ts";

const failure = (code) => Object.assign(new Error(code), { code });

// Only root can mount a read-only disk, so this plays one.
vi.mock("node:fs", async (original) => ({
  ...(await original()),
  accessSync(path) {
    throw failure(existsSync(path) ? "EROFS" : "ENOENT");
  },
}));

test("a read-only disk is not reported as a missing folder", () => {
  const session = new Store(join(temporaryDir(), "recordings")).session("a/b");
  expect(writeFailure(session, failure("ENOENT")).message).toMatch(/EROFS.*Make the folder writable/);
});
