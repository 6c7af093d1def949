import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { messageOf, RespoolError } from "../core/errors.js";
import { asObject } from "../core/json/values.js";
import { findProject } from "./project.js";
import { type Config, checkSettings, configSchema, defineConfig } from "./schema.js";

/** Node keeps a module that it has imported, so a config that was edited since then must be compiled instead. */
const firstSources = new Map<string, string>();

/** Loads the named file, or else that of the project around `root`, if there is one. */
export async function loadConfigFile(root: string, named?: string): Promise<Config> {
  const file = named ?? findProject(root).configFiles.map((path) => relative(root, path))[0];
  if (file === undefined) return {};
  const path = resolve(root, file);
  if (!existsSync(path))
    throw new RespoolError("bad_config", `There is no config file at ${path}. Check --config.`);

  const { createJiti } = await import("jiti");
  const options = { moduleCache: false, fsCache: false };
  // Through npx respool may not be installed in the project, and a config still needs `defineConfig`.
  const isInstalled = createJiti(path, options).esmResolve("respool", { try: true });
  const virtualModules = isInstalled ? undefined : { respool: { defineConfig } };
  const jiti = createJiti(import.meta.url, { ...options, virtualModules });
  const source = readFileSync(path, "utf8");
  if (!firstSources.has(path)) firstSources.set(path, source);
  const load = async (): Promise<unknown> =>
    source === firstSources.get(path)
      ? jiti.import(path)
      : jiti.evalModule(source, { filename: path, async: true, forceTranspile: true });
  const loaded = await load().catch((error: unknown) => {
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

const projectConfigs = new Map<string, Promise<Config>>();

/** The config file of the project around the working directory, loaded once. */
export function projectConfig(): Promise<Config> {
  const [root, named] = [process.cwd(), process.env.RESPOOL_CONFIG || undefined];
  const key = JSON.stringify([root, named]);
  const config = projectConfigs.get(key) ?? loadConfigFile(root, named);
  projectConfigs.set(key, config);
  return config;
}
