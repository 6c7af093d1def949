import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { temporaryDir, writeFiles } from "../support/setting.ts";

afterEach(() => vi.unstubAllEnvs());

test("options beat variables, which beat the config file, which beats the defaults", async () => {
  const root = temporaryDir();
  writeFiles(root, {
    "respool.config.mjs": 'export default { mode: "off", session: "file", dir: "tapes" };',
  });
  vi.stubEnv("RESPOOL_MODE", "record");
  vi.stubEnv("RESPOOL_SESSION", "variable");
  expect(await resolveSettings({ mode: "strict" }, { root })).toMatchObject({
    mode: "strict",
    session: "variable",
    dir: join(root, "tapes"),
    repeat: "next",
  });
});

test.for([
  ["true", "strict"],
  ["1", "strict"],
  ["false", "auto"],
  ["0", "auto"],
  ["", "auto"],
])("CI=%s makes the default mode %s", async ([value, mode]) => {
  vi.stubEnv("CI", value);
  expect((await resolveSettings({ config: false })).mode).toBe(mode);
});

test("VITEST_EVALS_REPLAY_MODE sets the tool mode only", async () => {
  vi.stubEnv("VITEST_EVALS_REPLAY_MODE", "strict");
  expect(await resolveSettings({ config: false })).toMatchObject({ mode: "auto", toolMode: "strict" });
});

test.for(["replay", "stirct"])(
  "mode %s is an error that lists the modes, wherever it is set",
  async (mode) => {
    await expect(resolveSettings({ config: false, mode })).rejects.toThrow("auto, strict, record, off");
    vi.stubEnv("RESPOOL_MODE", mode);
    await expect(resolveSettings({ config: false })).rejects.toThrow(
      /RESPOOL_MODE.*auto, strict, record, off/,
    );
  },
);

test("an unknown option is an error that lists the known ones", async () => {
  await expect(resolveSettings({ config: false, upstrem: "x" })).rejects.toThrow(/"upstrem".*upstream/);
});
