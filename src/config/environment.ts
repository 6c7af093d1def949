import type { Environment } from "../core/provider.js";
import { type Config, checkSettings, configSchema } from "./schema.js";

const asText = (text: string): string => text;
const asList = (text: string): string[] => text.split(",").map((entry) => entry.trim());
const asSwitch = (text: string): boolean | string =>
  /^(1|true)$/i.test(text) ? true : /^(0|false)$/i.test(text) ? false : text;

/** Reads `cut,afterEvents=5,rate=0.5` into the shape of the `fault` setting, for the schema to check. */
export function parseFault(text: string): unknown {
  const [kind, ...settings] = text.split(",").map((part) => part.trim());
  if (kind === "none" && settings.length === 0) return false;
  const pairs = settings.filter(Boolean).map((setting) => {
    const [name = "", value = ""] = setting.split(/=(.*)/s);
    // Beside flags such as --tool-mode, `after-events` is as natural as `afterEvents`.
    return [
      name.trim().replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase()),
      parseNumber(value),
    ];
  });
  return { kind, ...Object.fromEntries(pairs) };
}

/** Text that is no number stays text, so that the error can say so. */
export const parseNumber = (text: string): number | string =>
  text.trim() && !Number.isNaN(Number(text)) ? Number(text) : text;

const READERS = {
  dir: asText,
  mode: asText,
  toolMode: asText,
  session: asText,
  upstream: asText,
  host: asText,
  token: asText,
  repeat: asText,
  refresh: asText,
  note: asText,
  personalData: asText,
  port: parseNumber,
  speed: parseNumber,
  liveFrom: parseNumber,
  maxCostUsd: parseNumber,
  placeholderKeys: asSwitch,
  recordErrors: asSwitch,
  resend: asSwitch,
  failOnUnused: asSwitch,
  intercept: asList,
  passThrough: asList,
  presets: asList,
  allowedHosts: asList,
  allowedOrigins: asList,
  fault: parseFault,
} satisfies Partial<Record<keyof Config, (text: string) => unknown>>;

const ownVariable = (setting: string): string => `RESPOOL_${setting.replace(/[A-Z]/g, "_$&").toUpperCase()}`;

export const VARIABLES = [...Object.keys(READERS), "config", "url"].map(ownVariable);

export function configFromEnvironment(env: Environment): Config {
  const variableOf = (setting: string): string => {
    const own = ownVariable(setting);
    return setting === "toolMode" && !env[own] ? "VITEST_EVALS_REPLAY_MODE" : own;
  };
  const given = Object.entries(READERS).flatMap(([setting, read]) => {
    const text = env[variableOf(setting)];
    return text ? [[setting, read(text)]] : [];
  });
  return given.length
    ? checkSettings(configSchema, Object.fromEntries(given), variableOf, "environment variable")
    : {};
}
