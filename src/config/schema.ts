import * as z from "zod";
import { RespoolError } from "../core/errors.js";
import { type HostLists, parseHostPattern } from "../core/http/hosts.js";
import { parsePath } from "../core/json/paths.js";
import { type Prices, pricesSchema } from "../core/prices.js";
import { printable } from "../core/printable.js";
import { PRESET_NAMES } from "../matching/presets.js";
import type { Rules } from "../matching/rules.js";
import { BUILT_IN } from "../matching/variables.js";
import { PERSONAL_DATA, type PersonalDataSettings } from "../redaction/personal-data/index.js";
import { type RunSettings, runSettingsSchema } from "../runs/options.js";

export interface Config
  extends Omit<Rules, "folders">,
    HostLists,
    PersonalDataSettings,
    Partial<RunSettings> {
  /** Where recordings live. Default `recordings`. In a config file it is relative to that file. */
  dir?: string;
  /** What follows `/v1` is appended to this. Default `https://api.openai.com/v1`. */
  upstream?: string;
  /** Further providers, served at `/u/<name>/v1`. `false` leaves a built-in one alone. */
  upstreams?: Readonly<Record<string, string | false>>;
  /** By model, in dollars for a million tokens. These come before the built-in list. */
  prices?: Prices;
  /** No live call starts once live calls have cost this many dollars. */
  maxCostUsd?: number;
  /** Whether an app with no key gets a placeholder in `auto`. Default: yes, unless it seems to load its own key. */
  placeholderKeys?: boolean;
  /** MCP servers over streamable HTTP, served at `/mcp/<name>`. */
  mcp?: Readonly<Record<string, string>>;
  /** 0 picks a free one. */
  port?: number;
  /** Default `127.0.0.1`. Anything but loopback needs `token`. */
  host?: string;
  token?: string;
  /** Host names, beside loopback, by which clients may address the proxy. */
  allowedHosts?: readonly string[];
  /** Origins of web pages that may call the proxy. */
  allowedOrigins?: readonly string[];
}

/** Gives a config file its types. */
export const defineConfig = (config: Config): Config => config;

const callback = z.custom((value) => typeof value === "function", "expected a function");
const version = z.union([z.string(), callback], "expected a string or a function");
const pattern = z.instanceof(RegExp);
const literal = z.string().min(1, "expected a value, not an empty string");

const paths = z.array(
  z.string().refine((path) => parsePath(path).length > 0, "expected a path such as text.format"),
);

const isMistypedPreset = (variable: unknown): boolean =>
  typeof variable === "string" &&
  !Object.hasOwn(BUILT_IN, variable) &&
  /^([ug]uid|date|(date.?)?time(.?stamp)?|te?mp.?dir)s?$/i.test(variable);

export function isUpstreamUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}
const UPSTREAM_URL = "expected an http(s) URL without a user name, such as https://api.openai.com/v1";
const upstreamUrl = z.string().refine(isUpstreamUrl, UPSTREAM_URL);

const hosts = z.array(
  z
    .string()
    .refine(
      parseHostPattern,
      "expected a host with no scheme or path, such as api.example.com, *.example.com or localhost:8080",
    ),
);

export const configSchema = runSettingsSchema
  .extend({
    dir: z.string().min(1),
    upstream: upstreamUrl,
    upstreams: z.record(z.string().regex(/^[\w-]+$/), z.union([upstreamUrl, z.literal(false)], UPSTREAM_URL)),
    prices: pricesSchema,
    maxCostUsd: z.number("expected dollars as a number, such as 0.5").nonnegative(),
    placeholderKeys: z.boolean(),
    personalData: z.enum(PERSONAL_DATA, `expected ${PERSONAL_DATA.join(" or ")}`),
    mcp: z.record(z.string().regex(/^[\w-]+$/), upstreamUrl),
    port: z.int().min(0).max(65535),
    host: z.string().min(1),
    token: z.string().regex(/^[\w-]{16,}$/, "expected 16 or more letters, digits, - or _"),
    intercept: hosts,
    passThrough: hosts,
    allowedHosts: z.array(z.string()),
    allowedOrigins: z.array(
      z
        .string()
        .regex(
          /^[\w+.-]+:\/\/[^/]+$|^null$/,
          "expected an origin with no path, such as http://localhost:3000",
        ),
    ),
    key: callback,
    sanitize: callback,
    version,
    ignore: paths,
    unordered: paths,
    keepHeaders: z.array(
      z.string().regex(/^[\w*-]+$/, "expected a header's name, with * for any text, such as x-litellm-*"),
    ),
    variables: z.record(
      z.string().regex(/^[A-Za-z]\w*$/),
      z
        .union([pattern, literal, z.array(literal)], "expected a pattern, a preset's name, or literal values")
        .refine(
          (variable) => !isMistypedPreset(variable),
          `no such preset (known: ${Object.keys(BUILT_IN).join(", ")}); for the word itself, give a list`,
        ),
    ),
    masks: z.record(
      z.string().regex(/^[A-Za-z]\w*$/),
      z.instanceof(RegExp, { error: "expected a pattern, such as /took \\d+ms/" }),
    ),
    presets: z.array(z.enum(PRESET_NAMES, `no such preset (known: ${PRESET_NAMES.join(", ")})`)),
    secrets: z.array(z.union([pattern, z.string(), z.undefined()], "expected a pattern or a value")),
    tools: z.record(z.string(), z.strictObject({ key: callback, sanitize: callback, version }).partial()),
  })
  .partial();

/** `nameOf` says what the user calls a setting in the place that it came from. */
export function checkSettings<T>(
  schema: z.ZodObject,
  value: unknown,
  nameOf: (setting: string) => string,
  source: string,
): T {
  // Generating a parser would take longer than this one use of it.
  const checked = schema.safeParse(value, { jitless: true });
  if (checked.success) return checked.data as T;
  const problems = checked.error.issues.map((issue) => {
    const [setting, ...rest] = issue.path.map(String);
    const where = setting === undefined ? "" : `${[nameOf(setting), ...rest].join(".")}: `;
    if (issue.code === "invalid_key") return `${where}use letters, digits and _ in this name`;
    if (issue.code !== "unrecognized_keys") return `${where}${issue.message}`;
    const known = setting === undefined ? ` (known: ${Object.keys(schema.shape).join(", ")})` : "";
    return `${where}unknown key ${issue.keys.map((key) => JSON.stringify(key)).join(", ")}${known}`;
  });
  throw new RespoolError("bad_config", printable(`Invalid ${source}. ${problems.join("; ")}.`));
}
