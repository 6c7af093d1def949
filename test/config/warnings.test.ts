import { expect, onTestFinished, test, vi } from "vitest";
import { warningsAbout } from "../../src/config/warnings.ts";
import { respool } from "../support/cli.ts";
import { proxy, temporaryDir, writeFiles } from "../support/setting.ts";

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

test("a second config file, which is not read, gets a warning from every command", async () => {
  const cwd = temporaryDir();
  writeFiles(cwd, { "respool.config.js": "export default {};", "respool.config.ts": "export default {};" });
  const warning = "respool.config.js is not read, since respool.config.ts comes first";
  for (const command of [["check"], ["run", "--mode", "strict", "--", process.execPath, "-v"]])
    expect((await respool(command, { cwd })).stderr.split(warning)).toHaveLength(2);
  expect((await respool(["check", "--config", "respool.config.js"], { cwd })).stderr).not.toContain(
    "not read",
  );
});
