import type { Command } from "commander";
import { parseFault, parseNumber } from "../config/fault-flag.js";
import { type Door, resolveSettings, type Settings, type SettingsOptions } from "../config/settings.js";

/** For commands that only read or tend recordings. */
export const withStoreFlags = (command: Command): Command =>
  command
    .option("--dir <folder>", "where recordings live (default: recordings)")
    .option("--config <file>", "the config file (default: respool.config.{ts,js,mjs})");

export const withListenFlags = (command: Command): Command =>
  command
    .option("--port <number>", "the port; 0 picks a free one", parseNumber)
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--token <token>", "what clients must present; needed beyond loopback");

export const withProxyFlags = (command: Command): Command =>
  withListenFlags(withStoreFlags(command))
    .option("--mode <mode>", "auto, strict, record or off (default: auto; strict when CI is set)")
    .option("--tool-mode <mode>", "the mode for wrapped tools (default: as --mode)")
    .option("--upstream <url>", "the real API (default: https://api.openai.com/v1)")
    .option("--session <name>", "the session for requests that name none (default: default)")
    .option("--repeat <policy>", "next or cycle: what a request gets once its takes are used up")
    .option("--record-errors", "also record 401, 403, 408, 409, 429 and 5xx")
    .option("--no-resend", "never resend a call with its history inlined")
    .option("--speed <factor>", "1 replays with recorded timing (default: at once)", parseNumber)
    .option(
      "--fault <fault>",
      "make replays fail: 429, 500, stall or cut, then ,name=value settings",
      parseFault,
    )
    .option("--note <text>", "text to store in each new recording");

/** `flags` holds settings only; a command takes its own flags out first. */
export function settingsFromFlags(flags: SettingsOptions, defaults?: Door["defaults"]): Promise<Settings> {
  // Commander sets a negatable flag to true when it is absent, which would outrank the config.
  return resolveSettings(
    { ...flags, resend: flags.resend === false ? false : undefined },
    { defaults, asFlags: true },
  );
}
