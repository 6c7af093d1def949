import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { Upstreams } from "../../src/server/upstreams.ts";
import { temporaryDir, writeFiles } from "../support/setting.ts";

const KEY = "gw-Bk29Zx81Kq0Pw7Lm3Vb9";
const url = (name) => `OPENAI_BASE_URL=https://${name}.test/v1\n`;
const key = `OPENAI_API_KEY=${KEY}\n`;

function settingsIn(files, script) {
  const root = temporaryDir();
  writeFiles(root, { ".git/HEAD": "", ...files });
  const command = script && ["python", join(root, script)];
  return resolveSettings({ config: false }, { root, env: {}, command });
}

/** The host that a live call with this key would go to. Nothing is sent. */
async function hostFor(files, sent, script) {
  const upstreams = new Upstreams(await settingsIn(files, script));
  return upstreams.urlOf({ target: "/v1/models" }, { authorization: `Bearer ${sent}` }).host;
}

test.each(["backend/.env", "config/dev.env", "dev.env", "apps/api/.env.local", ".devcontainer/.env"])(
  "the key in %s is a secret, and goes to that file's gateway while other keys do not",
  async (path) => {
    const files = { [path]: url("b") + key };
    expect((await settingsIn(files)).foundSecrets).toContain(KEY);
    expect(await hostFor(files, KEY)).toBe("b.test");
    expect(await hostFor(files, "other")).toBe("api.openai.com");
    expect(await hostFor({ ...files, ".env": url("a") }, KEY)).toBe("b.test");
    expect(await hostFor({ ...files, ".env": url("a") }, "other")).toBe("a.test");
  },
);

test.each([
  ["the root has the gateway's key too", { ".env": key, "backend/.env": url("b") + key }, KEY],
  ["two gateways have the key", { "a/.env": url("a") + key, "b/.env": url("b") + key }, KEY],
  ["the gateway has no key of its own", { "backend/.env": url("b") }, "other"],
  ["the app is beside the file", { "backend/.env": url("b") + key }, "other", "backend/app.py"],
])("nothing is sent when %s", async (_, files, sent, script) => {
  await expect(hostFor(files, sent, script)).rejects.toThrow(/Nothing was sent.*\.env names b\.test/);
});

test("dependencies, other repositories, examples and very deep folders are not searched", async () => {
  const paths = ["node_modules/x/.env", "env/.env", "clone/.env", "api/example.env", "api/.env.example"];
  const files = Object.fromEntries([...paths, "a/b/c/d/e/.env"].map((path) => [path, key]));
  const settings = await settingsIn({ ...files, "env/pyvenv.cfg": "", "clone/.git/HEAD": "" });
  expect(settings.foundSecrets).not.toContain(KEY);
});

test("the gateway of a file below the root is the host that a recording is checked against", async () => {
  const upstreams = new Upstreams(await settingsIn({ "backend/.env": url("b") + key }));
  const hostWith = (sent) =>
    upstreams.addresses.hostOf({ target: "/v1/models" }, { authorization: `Bearer ${sent}` });

  expect(hostWith(KEY)).toMatchObject({ name: "b.test", isChosen: true });
  expect(hostWith("other")).toMatchObject({ name: "api.openai.com", isChosen: false });
});
