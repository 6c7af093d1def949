// Rules that are options of the Vitest plugin shaped the recordings, but no command applies them.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { DEFAULT_DIR, findProject } from "../../config/project.js";
import { defineConfig } from "../../config/schema.js";
import { RULES, type Settings, type SettingsOptions } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import { asObject } from "../../core/json/values.js";

const VITEST_CONFIG = /^vite(st)?\b.*\.(config|workspace)\b.*\.[cm]?[jt]s$/;
const PLUGIN = "respool/vitest-plugin";

/** Runs the file with a plugin that only notes its options, since they may be imported or computed. */
async function pluginOptionsIn(path: string): Promise<SettingsOptions[]> {
  const text = readFileSync(path, "utf8");
  if (!text.includes("respool")) return [];
  const seen: SettingsOptions[] = [];
  const respool = (options: SettingsOptions = {}): object => {
    seen.push(options);
    return { name: "respool" };
  };
  const { createJiti } = await import("jiti");
  const virtualModules = { [PLUGIN]: { respool }, respool: { defineConfig } };
  const jiti = createJiti(import.meta.url, { moduleCache: false, fsCache: false, virtualModules });
  try {
    const loaded = await jiti.evalModule(text, { filename: path, async: true, forceTranspile: true });
    const exported: unknown = await (asObject(loaded)?.default ?? loaded);
    if (typeof exported === "function") await exported({ mode: "test", command: "serve" });
  } catch {
    // The file may need what only Vite provides. Its text is then the evidence.
  }
  if (seen.length > 0) return seen;
  const [, options = ""] = /\brespool\(\s*\{(.*)/s.exec(text) ?? [];
  const named = RULES.filter((rule) => new RegExp(`\\b${rule}\\s*[:,(}]`).test(options));
  return [Object.fromEntries(named.map((rule) => [rule, null]))];
}

const asText = (rule: unknown): string =>
  JSON.stringify(rule, (_, value) =>
    typeof value === "function" || value instanceof RegExp ? String(value) : value,
  );

/** Rekeying without a rule would give its recordings keys that the tests never ask for. */
export async function refuseRulesOfPlugin(settings: Settings): Promise<void> {
  const folders = new Set([...findProject(".").folders, ...findProject(resolve(settings.dir, "..")).folders]);
  for (const folder of folders) {
    for (const path of configsIn(folder)) {
      for (const options of await pluginOptionsIn(path)) {
        const mayRecordHere =
          resolve(folder, options.dir ?? DEFAULT_DIR) === settings.dir ||
          (!options.dir && settings.hints.hasConfig);
        const unseen = RULES.filter(
          (rule) => options[rule] !== undefined && asText(options[rule]) !== asText(settings[rule]),
        );
        if (!mayRecordHere || unseen.length === 0) continue;
        throw new RespoolError(
          "bad_config",
          `Nothing was changed: ${relative(".", path)} gives the plugin rules that rekey cannot apply, so the tests would lose their recordings. ` +
            `First move these to ${settings.hints.configFile}: ${unseen.join(", ")}.`,
        );
      }
    }
  }
}

function configsIn(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder)
    .filter((name) => VITEST_CONFIG.test(name))
    .map((name) => join(folder, name));
}
