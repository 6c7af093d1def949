import { isAbsolute, relative, resolve, sep } from "node:path";
import { credentialsIn, MIN_SECRET_LENGTH } from "../core/credentials.js";
import { DEFAULT_CONFIG, type Hints, hintsFor } from "../core/hints.js";
import { defaultMode } from "../core/modes.js";
import { printable } from "../core/printable.js";
import type { Environment } from "../core/provider.js";
import { key1EnvironmentValues } from "../format-1/key/secrets.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { type Secrets, secretsOf } from "../redaction/secrets.js";
import type { EngineSettings } from "../runs/engine.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { readDotenvFiles } from "./dotenv.js";
import { configFromEnvironment, isCi } from "./environment.js";
import { configFilesIn, loadConfigFile, projectConfig } from "./file.js";
import { machineFolders } from "./folders.js";
import { type Config, checkSettings, configSchema } from "./schema.js";
import { findProviders, OPENAI_URL, type UpstreamSettings } from "./upstreams.js";
import { warningsAbout } from "./warnings.js";

export interface SettingsOptions extends Config {
  /** The config file, or `false` for none. Default: `respool.config.{ts,js,mjs}` in the working directory. */
  config?: string | false;
}

export type Settings = EngineSettings & {
  /** The project's folder. */
  root: string;
  hints: Hints;
} & Config &
  UpstreamSettings &
  Required<Pick<Config, "host" | "port">>;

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
  warn?: (line: string) => void;
}

/** The settings that shape a key or a file, and that have no flag. */
const RULES = [
  "key",
  "sanitize",
  "version",
  "ignore",
  "unordered",
  "variables",
  "masks",
  "secrets",
  "tools",
] as const;

export const withoutUndefined = (config: Config): Config =>
  Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
export const flagOf = (setting: string): string =>
  setting === "presets" ? "--preset" : `--${setting.replace(/[A-Z]/g, "-$&").toLowerCase()}`;

/** The secrets that no `secrets` list names: those of `.env` files, of upstreams' URLs, and the proxy's token. */
function foundSecrets({ token = "", upstream, upstreams = {} }: Config, dotenv: Environment[]): string[] {
  const urls = [upstream, ...Object.values(upstreams)].flatMap((url) => (url ? new URL(url) : []));
  const own = [token, ...urls.flatMap((url) => [url.password, ...credentialsIn(url.searchParams)])];
  return [...dotenv.flatMap(environmentSecrets), ...own.filter(({ length }) => length >= MIN_SECRET_LENGTH)];
}

/** Builds the redactor for code that runs beside the app, and so has the project's config but no proxy's settings. */
export async function projectSecrets(more: readonly string[] = []): Promise<Secrets> {
  const config = await projectConfig();
  return secretsOf({ ...config, foundSecrets: foundSecrets(config, readDotenvFiles(process.cwd())) }, more);
}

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
  const configPath = config ?? (env.RESPOOL_CONFIG || undefined);
  const found = configPath === undefined ? configFilesIn(root) : [];
  const configFile = configPath || found[0];
  const file = configFile === undefined ? {} : await loadConfigFile(root, configFile);
  const chosen = { ...withoutUndefined(file), ...configFromEnvironment(env), ...withoutUndefined(own) };
  const defaults = Object.entries(withoutUndefined(caller.defaults?.(chosen.mode) ?? {})).filter(
    ([name]) => !(name in chosen),
  );
  const merged = {
    ...checkSettings<Config>(configSchema, Object.fromEntries(defaults), (name) => name, "default"),
    ...chosen,
  };
  const dotenv = readDotenvFiles(root);
  // A loader keeps a variable that is set already, so the proxy's base URLs would hide those in the files.
  const providers = findProviders(merged, Object.assign({}, ...dotenv, caller.env ?? env));
  const dir = resolve(root, merged.dir ?? "recordings");
  // Advice is pasted in the working directory, which may be above a Vitest project's root.
  const fromHere = (path: string): string =>
    isAbsolute(path) ? path : relative(".", resolve(root, path)).replaceAll(sep, "/") || ".";
  const configShown = fromHere(configFile ?? DEFAULT_CONFIG);
  const storeFlags = [
    ...(dir === (file.dir ?? resolve("recordings")) ? [] : ["--dir", fromHere(merged.dir ?? "recordings")]),
    ...(configFile && (configPath || configShown !== configFile) ? ["--config", configShown] : []),
  ];
  const settings: Settings = {
    mode: defaultMode(isCi(env)),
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
    ...providers,
    foundSecrets: foundSecrets(
      { ...merged, upstreams: { ...providers.providerUrls, ...merged.upstreams } },
      dotenv,
    ),
    key1Values: dotenv.flatMap(key1EnvironmentValues),
    hints: hintsFor(
      configShown,
      storeFlags,
      RULES.filter((rule) => own[rule] !== undefined),
      Boolean(configFile),
    ),
    root,
    folders: machineFolders(root),
    dir,
  };
  for (const warning of warningsAbout(settings, env, found.map(fromHere)))
    caller.warn?.(secretsOf(settings).text(printable(warning)));
  return settings;
}
