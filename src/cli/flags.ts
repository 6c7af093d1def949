// Turns flags and arguments into settings, a store and the names of sessions.

import { existsSync, statSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { type Caller, resolveSettings, type Settings, type SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { secretsOf } from "../redaction/secrets.js";
import { isCallName } from "../store/names.js";
import { Store } from "../store/store.js";
import { withSafeNames } from "../transcript/safe-names.js";
import { hideInErrors, say } from "./output.js";

/** `flags` holds settings only; a command takes its own flags out first. */
export async function settingsFromFlags(
  flags: SettingsOptions,
  caller: Pick<Caller, "defaults" | "command"> = {},
): Promise<Settings> {
  // Commander sets a negatable flag to true when it is absent, which would outrank the config.
  const settings = await resolveSettings(
    { ...flags, resend: flags.resend === false ? false : undefined },
    { ...caller, asFlags: true, warn: say },
  );
  hideInErrors((text) => secretsOf(settings).slugs(text));
  return settings;
}

/** A mistyped `--dir` is an error, since an empty folder would pass every check. */
export async function openStore(flags: SettingsOptions): Promise<{ settings: Settings; store: Store }> {
  const settings = await settingsFromFlags(flags);
  const stats = statSync(settings.dir, { throwIfNoEntry: false });
  if (stats ? !stats.isDirectory() : flags.dir !== undefined)
    throw new RespoolError("bad_config", `There is no folder at ${settings.dir}. Check --dir.`);
  return { settings, store: withSafeNames(new Store(settings.dir), secretsOf(settings)) };
}

export const warnOfNoRecordings = ({ dir, hints }: Settings): void =>
  say(`There are no recordings in ${dir}. If they are elsewhere, give --dir, or dir in ${hints.configFile}.`);

/** A shell completes paths, not names, so a session's folder or one of its files stands for it. */
export function sessionNameOf(store: Store, argument: string): string {
  if (!existsSync(argument) || store.session(argument).stamp()) return argument;
  const path = resolve(argument);
  const folder = isCallName(path.split(sep).at(-1) ?? "") ? dirname(path) : path;
  const below = relative(store.root, folder).replaceAll(sep, "/");
  if (below.startsWith("..") && /[\\/]/.test(argument)) {
    throw new RespoolError(
      "unknown_session",
      `${argument} is not inside ${store.root}. Give its recordings folder as --dir.`,
    );
  }
  if (!below || below.startsWith("..")) return argument;
  return store.sessions().find((session) => session.folder === folder)?.name ?? below;
}
