import { join, relative, sep } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { baseFromVariables } from "../../src/config/upstreams.ts";
import { addThenRekey } from "../../src/core/hints.ts";
import { shellCommand } from "../../src/core/system/shell.ts";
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
    await expect(resolveSettings({ config: false, mode })).rejects.toThrow(
      "auto, strict, accept, record, capture, off",
    );
    vi.stubEnv("RESPOOL_MODE", mode);
    await expect(resolveSettings({ config: false })).rejects.toThrow(
      /RESPOOL_MODE.*auto, strict, accept, record, capture, off/,
    );
  },
);

test("an unknown option is an error that lists the known ones", async () => {
  await expect(resolveSettings({ config: false, upstrem: "x" })).rejects.toThrow(/"upstrem".*upstream/);
});

test.for([
  [{ variables: { today: "datetime" } }, "no such preset"],
  [{ allowedOrigins: ["localhost:3000"] }, "http://localhost:3000"],
  [{ fault: { kind: 429 } }, 'write it as a string, "429"'],
  [{ fault: "429" }, '{ kind: "429" }'],
])("%j, which could never work, is refused with the remedy", async ([options, remedy]) => {
  await expect(resolveSettings({ config: false, ...options })).rejects.toThrow(remedy);
});

test("secrets that the app loads from a .env file are redacted too, however it was saved", async () => {
  const root = temporaryDir();
  writeFiles(root, {
    ".env/pyvenv.cfg": "",
    ".env.local":
      '\ufeffACME_TOKEN="zzzzyyyyxxxxwwww1234"\r\n# A note\r\nGREETING=good-morning-to-everybody\r\n',
    ".env.test": "export DB_PASSWORD=correct-horse-battery\r\nSHORT_KEY=test\r\n",
  });
  const { secrets, foundSecrets } = await resolveSettings({ secrets: ["mine"] }, { root });
  expect([...secrets, ...foundSecrets]).toEqual(["mine", "zzzzyyyyxxxxwwww1234", "correct-horse-battery"]);
});

test("advice for a project below the working directory names its config and folder from here", async () => {
  const root = temporaryDir();
  const here = (name) => relative(".", join(root, name)).replaceAll(sep, "/");
  expect((await resolveSettings({}, { root })).hints).toMatchObject({
    configFile: here("respool.config.ts"),
    prune: shellCommand(["npx", "respool", "prune", "--dir", here("recordings")]),
  });
  expect(addThenRekey((await resolveSettings({}, { root })).hints)).toContain(
    shellCommand(["--config", here("respool.config.ts")]),
  );
  expect(addThenRekey((await resolveSettings({}, { root })).hints)).toContain("inside `export default { }`");
  writeFiles(root, { "respool.config.js": 'export default { dir: "tapes" };' });
  expect((await resolveSettings({}, { root })).hints.rekey).toBe(
    shellCommand(["npx", "respool", "rekey", "--config", here("respool.config.js")]),
  );
});

test("a gateway that is given as upstreams.openai gets the default calls, unless the app names another", async () => {
  const options = { config: false, upstreams: { openai: "https://gateway.example/v1" } };
  const upstream = async () => (await resolveSettings(options, { root: temporaryDir() })).upstream;
  vi.stubEnv("OPENAI_BASE_URL", undefined);
  expect(await upstream()).toBe("https://gateway.example/v1");
  vi.stubEnv("OPENAI_BASE_URL", "https://other.example/v1");
  expect(await upstream()).toBe("https://other.example/v1");
});

test.for([".env.staging", "backend/.env"])(
  "beside upstreams.openai, only the key in %s goes to that file's gateway",
  async (file) => {
    const root = temporaryDir();
    writeFiles(root, {
      ".env": "OPENAI_API_KEY=usual-key",
      [file]: "OPENAI_API_KEY=other-key\nOPENAI_BASE_URL=https://other.example/v1",
    });
    vi.stubEnv("OPENAI_BASE_URL", undefined);
    const options = { config: false, upstreams: { openai: "https://gateway.example/v1" } };
    const settings = await resolveSettings(options, { root });
    expect(baseFromVariables(settings, undefined, ["usual-key"])).toBe("https://gateway.example/v1");
    expect(baseFromVariables(settings, undefined, ["other-key"])).toBe("https://other.example/v1");
  },
);
