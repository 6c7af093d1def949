import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, RespoolError } from "../core/errors.js";
import { asObject } from "../core/json.js";
import { type Config, checkSettings, configSchema } from "./schema.js";

const NAMES = ["ts", "js", "mjs", "mts", "cjs", "cts"].map((extension) => `respool.config.${extension}`);

/** Loads the named file, or else the one in `root`, if there is one. */
export async function loadConfigFile(root: string, named?: string): Promise<Config> {
  const file = named ?? NAMES.find((name) => existsSync(resolve(root, name)));
  if (file === undefined) return {};
  const path = resolve(root, file);
  if (!existsSync(path))
    throw new RespoolError("bad_config", `There is no config file at ${path}. Check --config.`);

  const { createJiti } = await import("jiti");
  // The alias lets a config import `defineConfig` when respool runs through npx and is not installed.
  const virtualModules = { respool: await import("../index.js") };
  const jiti = createJiti(import.meta.url, { moduleCache: false, fsCache: false, virtualModules });
  const loaded = await jiti.import(path).catch((error: unknown) => {
    throw new RespoolError(
      "bad_config",
      `Cannot load ${file}: ${messageOf(error)}\nFix the file, then try again.`,
    );
  });
  // Going on without the file's rules could write what they were meant to keep out.
  if (Object.keys(loaded ?? {}).length === 0) {
    throw new RespoolError(
      "bad_config",
      `${file} exports nothing. Write: export default defineConfig({ ... })`,
    );
  }
  const exported: unknown = await (asObject(loaded)?.default ?? loaded);
  const config = checkSettings<Config>(configSchema, exported, (setting) => setting, `config in ${file}`);
  return config.dir === undefined ? config : { ...config, dir: resolve(dirname(path), config.dir) };
}
