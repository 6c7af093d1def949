import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { isChosen } from "../../src/config/upstreams.ts";
import { Upstreams } from "../../src/server/upstreams.ts";
import { temporaryDir, writeFiles } from "../support/setting.ts";

function settingsIn(files, { env = {}, from = ".", options, command } = {}) {
  const dir = temporaryDir();
  writeFiles(dir, { ".git/HEAD": "", ...files });
  return resolveSettings(
    { config: false, ...options },
    { root: join(dir, from), env, command: command?.(dir) },
  );
}

/** The host that a live call with this key would go to. Nothing is sent. */
async function hostFor(files, { key = "shell-key", upstream, ...how } = {}) {
  const upstreams = new Upstreams(await settingsIn(files, how));
  return upstreams.urlOf({ upstream, target: "/v1/models" }, { authorization: `Bearer ${key}` }).host;
}

const url = (name) => `OPENAI_BASE_URL=https://${name}.test/v1\n`;
const key = (name) => `OPENAI_API_KEY=${name}\n`;
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const SERVE = "http://127.0.0.1:4141/v1";

test.each([
  ["alone", url("a")],
  ["after a bare name", `DEBUG\n${url("a")}`],
  ["exported, with a BOM and CRLF", '\ufeffexport OPENAI_BASE_URL="https://a.test/v1" # ours\r\n'],
  ["in UTF-16", utf16(url("a"))],
  ["in big-endian UTF-16", utf16(url("a")).swap16()],
  ["from other variables", `HOST=a.test\nOPENAI_BASE_URL=https://$HOST/\${VERSION:-v1}\n`],
  ["under its older name", "OPENAI_API_BASE=https://a.test/v1"],
])("a gateway that only .env names is the upstream: %s", async (_, text) => {
  expect(await hostFor({ ".env": text })).toBe("a.test");
});

test("a bare DEBUG line does not hide ANTHROPIC_BASE_URL", async () => {
  const files = { ".env": "DEBUG\nANTHROPIC_BASE_URL=https://a.test\n" };
  expect(await hostFor(files, { upstream: "anthropic" })).toBe("a.test");
});

test.each([
  ["an example is not loaded", { ".env.example": url("b") }, {}, "api.openai.com"],
  ["production is not loaded", { ".env": url("a"), ".env.production": url("b") }, {}, "a.test"],
  [".local overrides", { ".env": url("a"), ".env.local": url("b") }, {}, "b.test"],
  ["the only stage is loaded", { ".env.development": url("a") }, {}, "a.test"],
  ["the shell wins", { ".env": url("a") }, { env: { OPENAI_BASE_URL: "https://b.test" } }, "b.test"],
  ["a setting wins", { ".env": url("a") }, { options: { upstream: "https://b.test" } }, "b.test"],
  ["a subfolder has none", { ".env": url("a"), "src/app.js": "" }, { from: "src" }, "a.test"],
  ["a subfolder has its own", { ".env": url("a"), "src/.env": url("b") }, { from: "src" }, "b.test"],
  ["the key is in .local", { ".env": url("a"), ".env.local": key("k") }, { key: "k" }, "a.test"],
  [
    "the key is production's",
    { ".env": url("a") + key("j"), ".env.production": url("b") + key("k") },
    { key: "k" },
    "b.test",
  ],
  [
    "the key is not the gateway's",
    { ".env": key("j"), ".env.staging": url("b") + key("k") },
    { key: "j" },
    "api.openai.com",
  ],
  [
    "the key is not .local's",
    { ".env": url("a") + key("j"), ".env.local": url("b") + key("k") },
    { key: "j" },
    "a.test",
  ],
  ["the shell names serve", { ".env": url("a") }, { env: { OPENAI_BASE_URL: SERVE } }, "a.test"],
  [".local names serve", { ".env": url("a"), ".env.local": `OPENAI_BASE_URL=${SERVE}` }, {}, "a.test"],
  [
    "serve is told of itself",
    { ".env": `OPENAI_BASE_URL=${SERVE}` },
    { options: { port: 4141 } },
    "api.openai.com",
  ],
  [
    "the command names a file",
    { ".env": url("a"), "ci.env": url("b") },
    { command: (dir) => ["node", `--env-file=${join(dir, "ci.env")}`, "app.js"] },
    "b.test",
  ],
])("a call goes where the app would send it when %s", async (_, files, how, host) => {
  expect(await hostFor(files, how)).toBe(host);
});

test.each([
  ["two stages disagree", { ".env.development": url("a"), ".env.test": url("b") }, {}],
  ["a stage shares the key", { ".env": url("a") + key("k"), ".env.test": url("b") }, { key: "k" }],
  ["only production names a gateway", { ".env.production": url("b") }, {}],
  ["the key and the URL are apart", { ".env.secrets": key("k"), ".env.test": url("b") }, { key: "k" }],
  ["the two variables disagree", { ".env": `${url("a")}OPENAI_API_BASE=https://b.test` }, {}],
  ["the file is outside the package", { ".env": url("a"), "app/package.json": "{}" }, { from: "app" }],
  ["a reference is unknown", { ".env": `OPENAI_BASE_URL=https://\${HOST}/v1` }, {}],
  ["the value is no URL", { ".env": "OPENAI_BASE_URL=gateway.test" }, {}],
])("going live is refused with the remedy when %s", async (_, files, how) => {
  await expect(hostFor(files, how)).rejects.toThrow(/^Nothing was sent: .*Set OPENAI_BASE_URL/);
});

test("an upstream counts as chosen only when the files agree on it", async () => {
  expect(isChosen(await settingsIn({ ".env": url("a") }))).toBe(true);
  expect(isChosen(await settingsIn({ ".env": url("a"), ".env.test": url("b") }))).toBe(false);
  expect(isChosen(await settingsIn({}))).toBe(false);
});

test("secrets come from every file but examples, in each way that a loader reads them", async () => {
  const { foundSecrets } = await settingsIn(
    {
      ".env": "DB_PASSWORD=u7Gk2Qp9#Xw4Rt1Zb6Nm3\nPART=Jq83LmXz\n",
      ".env.development": `ACME_API_KEY=Vb71Kd92Ls03Pw84Hx\nJOINED_TOKEN=\${PART}Tn56Yc27Re\nALIAS_API_KEY=\${UNKNOWN_PROVIDER_KEY}`,
      ".env.example": "ACME_API_KEY=replace-this-with-your-key-123\n",
      "src/app.js": "",
    },
    { from: "src" },
  );
  expect(foundSecrets).toEqual(
    expect.arrayContaining(["u7Gk2Qp9#Xw4Rt1Zb6Nm3", "Vb71Kd92Ls03Pw84Hx", "Jq83LmXzTn56Yc27Re"]),
  );
  expect(foundSecrets.join()).not.toMatch(/replace-this|UNKNOWN/);
});
