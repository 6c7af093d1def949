import { resolve } from "node:path";
import type { Environment } from "../core/provider.js";
import type { EngineSettings } from "../pipeline/engine.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { dotenvSecrets, dotenvVariables } from "./dotenv.js";
import { configFromEnvironment, isCi } from "./environment.js";
import { loadConfigFile } from "./file.js";
import { type Config, checkSettings, configSchema } from "./schema.js";
import { findProviders, OPENAI_URL, type UpstreamSettings } from "./upstreams.js";

export interface SettingsOptions extends Config {
  /** The config file, or `false` for none. Default: `respool.config.{ts,js,mjs}` in the working directory. */
  config?: string | false;
}

export type Settings = EngineSettings & Config & UpstreamSettings & Required<Pick<Config, "host" | "port">>;

/** How the caller (the CLI, the plugin, `startProxy`) differs from the others. */
export interface Caller {
  /** Where the config file and the default folder are. Default: the working directory. */
  root?: string;
  /** Weaker than every other source. It is told the mode, if one was set. */
  defaults?: (mode: Config["mode"]) => Config;
  /** What the app would get without a proxy. Default: this process's. */
  env?: Environment;
  /** The options came from the command line, so errors name flags. */
  asFlags?: boolean;
}

export const withoutUndefined = (config: Config): Config =>
  Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
export const flagOf = (setting: string): string => `--${setting.replace(/[A-Z]/g, "-$&").toLowerCase()}`;

/** Strongest first: options, `RESPOOL_*` variables, the config file, defaults. */
export async function resolveSettings(
  { config, ...options }: SettingsOptions = {},
  caller: Caller = {},
): Promise<Settings> {
  const { env } = process;
  const root = caller.root ?? process.cwd();
  const own = checkSettings<Config>(
    configSchema,
    options,
    caller.asFlags ? flagOf : (name) => name,
    caller.asFlags ? "flag" : "option",
  );
  const file =
    config === false ? {} : await loadConfigFile(root, config ?? (env.RESPOOL_CONFIG || undefined));
  const chosen = { ...withoutUndefined(file), ...configFromEnvironment(env), ...withoutUndefined(own) };
  const defaults = Object.entries(withoutUndefined(caller.defaults?.(chosen.mode) ?? {})).filter(
    ([name]) => !(name in chosen),
  );
  const merged = {
    ...checkSettings<Config>(configSchema, Object.fromEntries(defaults), (name) => name, "default"),
    ...chosen,
  };
  return {
    mode: isCi(env) ? "strict" : "auto",
    session: DEFAULT_SESSION,
    upstream: OPENAI_URL,
    host: "127.0.0.1",
    port: 0,
    repeat: "next",
    recordErrors: false,
    resend: true,
    speed: 0,
    fault: false,
    note: "",
    ...merged,
    ...findProviders(merged, { ...dotenvVariables(root), ...(caller.env ?? env) }),
    secrets: [...(merged.secrets ?? []), ...dotenvSecrets(root)],
    dir: resolve(root, merged.dir ?? "recordings"),
  };
}
