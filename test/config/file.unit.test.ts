import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfigFile } from "../../src/config/file.ts";
import { asking, record } from "../support/cycle.ts";
import { everythingIn, temporaryDir, writeFiles } from "../support/setting.ts";

function folderWith(files) {
  const root = temporaryDir();
  writeFiles(root, files);
  return root;
}

test("respool.config.ts may use types, imports and await, with a BOM and CRLF, and its rules apply", async () => {
  const root = folderWith({
    "patterns.ts": "export const KEY: RegExp = /acme-key-\\w+/;",
    "respool.config.ts": [
      '\ufeffimport { defineConfig } from "respool";',
      'import { KEY } from "./patterns";',
      'enum Version { Now = "2" }',
      "export default defineConfig({ version: await Version.Now, secrets: [KEY, process.env.UNSET] });",
    ].join("\r\n"),
  });
  const { dir, replay } = await record(asking("Use acme-key-1"), { config: join(root, "respool.config.ts") });

  expect(everythingIn(dir)).toContain('"version": "2"');
  expect(everythingIn(dir)).not.toContain("acme-key");
  expect(await replay(asking("Use acme-key-2"))).toBe("Answer 1");
});

test("a project that has respool installed gets that copy in its config", async () => {
  const root = folderWith({
    "node_modules/respool/index.js": 'exports.note = "installed";',
    "respool.config.ts": 'import { note } from "respool"; export default { note };',
  });
  expect(await loadConfigFile(root)).toEqual({ note: "installed" });
});

test.for([
  ["respool.config.mjs", 'export default { dir: "tapes" };'],
  ["respool.config.js", 'module.exports = { dir: "tapes" };'],
])("%s is found, and its dir is relative to it", async ([name, text]) => {
  const root = folderWith({ [name]: text });
  expect(await loadConfigFile(root)).toEqual({ dir: join(root, "tapes") });
});

test.for([
  ["const config = { secrets: [/a/] };", "exports nothing"],
  ["export default { secrets: [", "Cannot load respool.config.ts"],
  ["export default { sanitise: (recording) => recording };", 'unknown key "sanitise"'],
  ['export default { key: "input" };', "key: expected a function"],
  ["export default { version: 2 };", "version: expected a string or a function"],
  ['export default { variables: { id: "" } };', "variables.id: expected a value"],
  ['export default { variables: { "order id": /a/ } };', "use letters, digits and _"],
  ["export default { tools: { find: { ignore: [] } } };", 'tools.find: unknown key "ignore"'],
])("%s is a clear error", async ([text, message]) => {
  await expect(loadConfigFile(folderWith({ "respool.config.ts": text }))).rejects.toThrow(message);
});

test("a secret that the config takes from a variable is known when only a .env file sets it", async () => {
  const root = folderWith({
    ".env": "ACME_DOOR=4417-2290",
    "respool.config.mjs": "export default { secrets: [process.env.ACME_DOOR], note: process.env.ACME_DOOR };",
  });

  const { secrets, note } = await loadConfigFile(root);

  expect(secrets).toContain("4417-2290");
  expect([note, process.env.ACME_DOOR]).toEqual([undefined, undefined]);
});
