import { readFileSync } from "node:fs";
import { join } from "node:path";
import { resolveSettings } from "../../../src/config/settings.ts";
import { importSession } from "../../../src/upkeep/import/import-session.ts";
import { recordingsIn, temporaryDir, writeFiles } from "../../support/setting.ts";

/** Imports files with these contents into the session `default`. */
export async function imported(contents, { dir = temporaryDir(), ...options } = {}) {
  const folder = temporaryDir();
  const files = Object.fromEntries([contents].flat().map((content, index) => [`cassette-${index}`, content]));
  writeFiles(folder, files);
  const paths = Object.keys(files).map((name) => join(folder, name));
  const settings = await resolveSettings({ config: false, dir, ...options });
  return { dir, ...(await importSession("default", paths, settings)) };
}

export const recordingsOf = (dir) =>
  recordingsIn(dir)
    .map((file) => JSON.parse(readFileSync(join(dir, file), "utf8")))
    .sort((a, b) => a.recordedAt.localeCompare(b.recordedAt));
