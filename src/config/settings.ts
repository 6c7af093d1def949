import { basename, dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { credentialsIn, MIN_SECRET_LENGTH } from "../core/credentials.js";
import { RespoolError } from "../core/errors.js";
import { DEFAULT_CONFIG, type Hints, hintsFor } from "../core/hints.js";
import { defaultMode, isOffline } from "../core/modes.js";
import { printable } from "../core/printable.js";
import type { Environment } from "../core/provider.js";
import { key1EnvironmentValues } from "../format-1/key/secrets.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { type Secrets, secretsOf } from "../redaction/secrets.js";
import type { EngineSettings } from "../runs/engine.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { chooseBase, OPENAI_VARIABLES, possibleBases } from "./base-urls.js";
import { isCi } from "./ci.js";
import { type DotenvFile, envFilesOf, readDotenvFiles, readingsOf } from "./dotenv.js";
import { configFromEnvironment } from "./environment.js";
import { loadConfigFile, projectConfig } from "./file.js";
import { machineFolders } from "./folders.js";
import { DEFAULT_DIR, findProject } from "./project.js";
import { type Config, checkSettings, configSchema } from "./schema.js";
import { findUpstreams, type UpstreamSettings } from "./upstreams.js";
import { warningsAbout } from "./warnings.js";

export interface SettingsOptions extends Config {
  /** The config file, or `false` for none. Default: the nearest `respool.config.*`, from the working directory upwards. */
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
  /** Where the default folder is, and the search for the config file starts. Default: found from the working directory. */
  root?: string;
  /** The app's command, which may name `.env` files. */
  command?: string[];
  /** Weaker than every other source. It is told the mode, if one was set. */
  defaults?: (mode: Config["mode"]) => Config;
  /** What the app would get without a proxy. Default: this process's. */
  env?: Environment;
  /** The options came from the command line, so errors name flags. */
  asFlags?: boolean;
  warn?: (line: string) => void;
}

/** The settings that shape a key or a file, and that have no flag. */
export const RULES = [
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

/** Key 1 is frozen, and with it the files whose secrets it knew. */
const KEY_1_FILES = [".env", ".env.local", ".env.test", ".env.test.local"];

/** The secrets that no `secrets` list names: those of `.env` files, of upstreams' URLs, and the proxy's token. */
function foundSecrets(
  { token = "", upstream, upstreams = {} }: Config,
  dotenv: DotenvFile[],
  env: Environment,
): string[] {
  const urls = [upstream, ...Object.values(upstreams)].flatMap((url) => (url ? new URL(url) : []));
  const own = [token, ...urls.flatMap((url) => [url.password, ...credentialsIn(url.searchParams)])];
  const inFiles = new Set(readingsOf(dotenv, env).flatMap((variables) => environmentSecrets(variables)));
  return [...inFiles, ...own.filter(({ length }) => length >= MIN_SECRET_LENGTH)];
}

/** Builds the redactor for code that runs beside the app, and so has the project's config but no proxy's settings. */
export async function projectSecrets(more: readonly string[] = []): Promise<Secrets> {
  const config = await projectConfig();
  const dotenv = readDotenvFiles(findProject("."));
  return secretsOf({ ...config, foundSecrets: foundSecrets(config, dotenv, process.env) }, more);
}

/** Where the project's variables send an OpenAI call with this key, for code that calls with no proxy. */
export function projectBaseUrl(key: string | undefined): string | undefined {
  const project = findProject(".");
  const bases = possibleBases(OPENAI_VARIABLES, {
    shell: process.env,
    files: readDotenvFiles(project),
    folders: project.folders,
  });
  return chooseBase(bases, key ? [key] : []);
}

/** Strongest first: options, `RESPOOL_*` variables, the config file, defaults. */
export async function resolveSettings(
  { config, ...options }: SettingsOptions = {},
  caller: Caller = {},
): Promise<Settings> {
  const { env } = process;
  const start = caller.root ?? process.cwd();
  const project = findProject(start);
  const own = checkSettings<Config>(
    configSchema,
    options,
    caller.asFlags ? flagOf : (name) => name,
    caller.asFlags ? "flag" : "option",
  );
  const configPath = config ?? (env.RESPOOL_CONFIG || undefined);
  const found = configPath === undefined ? project.configFiles.map((path) => relative(start, path)) : [];
  const root = caller.root ?? (found.length > 0 ? project.root : start);
  const configFile = configPath || found[0];
  const file = configFile === undefined ? {} : await loadConfigFile(start, configFile);
  const chosen = { ...withoutUndefined(file), ...configFromEnvironment(env), ...withoutUndefined(own) };
  const defaults = Object.entries(withoutUndefined(caller.defaults?.(chosen.mode) ?? {})).filter(
    ([name]) => !(name in chosen),
  );
  const merged = {
    ...checkSettings<Config>(configSchema, Object.fromEntries(defaults), (name) => name, "default"),
    ...chosen,
  };
  const appEnv = caller.env ?? env;
  const loaded = envFilesOf(caller.command ?? []).map((path) => resolve(path));
  const dotenv = readDotenvFiles(project, loaded);
  const upstreams = findUpstreams(merged, {
    shell: appEnv,
    files: dotenv,
    folders: project.folders,
    loaded,
    command: caller.command,
    own: { port: merged.port, hosts: [merged.host ?? [], merged.allowedHosts ?? []].flat() },
    servePort: file.port,
  });
  const dir = chosen.dir ? resolve(start, chosen.dir) : resolve(root, merged.dir ?? DEFAULT_DIR);
  // Advice is pasted in the working directory, which may be above a Vitest project's root.
  const fromHere = (path: string): string =>
    isAbsolute(path) ? path : relative(".", resolve(start, path)).replaceAll(sep, "/") || ".";
  const configShown = fromHere(configFile ?? DEFAULT_CONFIG);
  const here = start === process.cwd() ? project : findProject(".");
  const isConfigFoundHere = !configPath && project.configFiles[0] === here.configFiles[0];
  const dirFoundHere = file.dir ?? resolve(isConfigFoundHere ? here.root : ".", DEFAULT_DIR);
  const storeFlags = [
    ...(dir === dirFoundHere ? [] : ["--dir", fromHere(chosen.dir ?? relative(start, dir))]),
    ...(configFile && !isConfigFoundHere ? ["--config", configShown] : []),
  ];
  const settings: Settings = {
    mode: defaultMode(isCi(env)),
    session: DEFAULT_SESSION,
    host: "127.0.0.1",
    port: 0,
    repeat: "next",
    recordErrors: false,
    resend: true,
    speed: 0,
    fault: false,
    note: "",
    ...merged,
    ...upstreams,
    foundSecrets: foundSecrets(
      {
        ...merged,
        upstream: upstreams.upstream,
        upstreams: { ...upstreams.providerUrls, ...merged.upstreams },
      },
      dotenv,
      appEnv,
    ),
    key1Values: dotenv
      .filter(({ path }) => dirname(path) === resolve(root) && KEY_1_FILES.includes(basename(path)))
      .flatMap(({ variables }) => key1EnvironmentValues(variables)),
    hints: hintsFor(
      configShown,
      storeFlags,
      RULES.filter((rule) => own[rule] !== undefined),
      Boolean(configFile),
    ),
    dotenvVariables: dotenv.flatMap(({ variables }) =>
      Object.entries(variables).flatMap(([name, value]): [string, string][] =>
        value ? [[name, value]] : [],
      ),
    ),
    root,
    folders: machineFolders(root),
    dir,
  };
  // A `refresh` in the config is for the runs that may go live, but these two were given for this very command.
  if (isOffline(settings.mode)) {
    const cause = `needs the mode auto, but the mode is ${settings.mode}${chosen.mode ? "" : ", as it is by default when CI is set"}`;
    if (caller.asFlags && own.refresh)
      throw new RespoolError("bad_config", `--refresh ${cause}. Add --mode auto.`);
    if (env.RESPOOL_REFRESH)
      caller.warn?.(`RESPOOL_REFRESH ${cause}, so nothing is refreshed. Set RESPOOL_MODE=auto.`);
  }
  for (const warning of warningsAbout(settings, env, found.map(fromHere)))
    caller.warn?.(secretsOf(settings).text(printable(warning)));
  return settings;
}
