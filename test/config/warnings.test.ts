import { expect, onTestFinished, test, vi } from "vitest";
import { warningsAbout } from "../../src/config/warnings.ts";
import { proxy, temporaryDir } from "../support/setting.ts";

test("RESPOOL_MDOE and an ignored body.temperature each get a warning with the likely meaning", async () => {
  vi.stubEnv("RESPOOL_MDOE", "strict");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { logs } = await proxy({ dir: temporaryDir(), ignore: ["body.temperature", "top_p"] });
  expect(logs).toEqual([
    expect.stringMatching(/RESPOOL_MDOE.*Did you mean RESPOOL_MODE\?/),
    expect.stringMatching(/"body.temperature".*Did you mean "temperature"\?/),
  ]);
});

test.for([
  ["RESPOOL_TOOLMODE", "RESPOOL_TOOL_MODE"],
  ["respool_mode", "RESPOOL_MODE"],
  ["RESPOOL_RECORD_ERROR", "RESPOOL_RECORD_ERRORS"],
])("%s is taken for %s", ([given, meant]) => {
  expect(warningsAbout({}, { [given]: "1" })).toEqual([expect.stringContaining(`mean ${meant}?`)]);
});

test("real settings, and variables that resemble none, get no warning", () => {
  const names = [
    "RESPOOL_MODE",
    "RESPOOL_URL",
    "RESPOOL_CONFIG",
    "RESPOOL_API_KEY_GROQ",
    "RESPOOL_CACHE",
    "MDOE",
  ];
  expect(warningsAbout({}, Object.fromEntries(names.map((name) => [name, "1"])))).toEqual([]);
});
