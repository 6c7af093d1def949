import { existsSync, readFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { getOrInsert } from "../core/collections.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { asObject } from "../core/json/values.js";
import type { Environment } from "../core/provider.js";
import { readDotenvFiles, readingsOf } from "./dotenv.js";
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
  const evaluate = async (): Promise<unknown> =>
    jiti.evalModule(source, { filename: path, async: true, forceTranspile: true });
  const config = await checked(source === firstSources.get(path) ? jiti.import(path) : evaluate(), file);

  // `secrets: [process.env.PIN]` may name a variable that the app loads from a `.env` file, and that is unset here.
  const hasUnsetSecret = config.secrets?.includes(undefined);
  const dotenv = hasUnsetSecret ? readDotenvFiles(findProject(root)) : [];
  let { secrets } = config;
  for (const variables of new Set(
    readingsOf(dotenv, process.env).map((reading) => JSON.stringify(reading)),
  )) {
    const asApp = await withVariables(JSON.parse(variables), () => checked(evaluate(), file));
    secrets = [...(secrets ?? []), ...(asApp.secrets ?? []).filter((secret) => typeof secret === "string")];
  }
  const dir = config.dir === undefined ? undefined : resolve(dirname(path), config.dir);
  return { ...config, ...(secrets && { secrets }), ...(dir && { dir }) };
}

/** Sets those of the variables that this process lacks, while `work` lasts. */
async function withVariables<T>(variables: Environment, work: () => Promise<T>): Promise<T> {
  const lacking = Object.keys(variables).filter((name) => !(name in process.env));
  for (const name of lacking) process.env[name] = variables[name];
  try {
    return await work();
  } finally {
    for (const name of lacking) delete process.env[name];
  }
}

async function checked(loading: Promise<unknown>, file: string): Promise<Config> {
  const loaded = await loading.catch((error: unknown) => {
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
  return checkSettings<Config>(configSchema, exported, (setting) => setting, `config in ${file}`);
}

const projectConfigs = new Map<string, Promise<Config>>();

/** The config file of the project around the working directory, loaded once. */
export function projectConfig(): Promise<Config> {
  const [root, named] = [process.cwd(), process.env.RESPOOL_CONFIG || undefined];
  const key = JSON.stringify([root, named]);
  return getOrInsert(projectConfigs, key, () => loadConfigFile(root, named));
}
