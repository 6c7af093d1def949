import { statSync } from "node:fs";
import type { Settings, SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { Store } from "../store/store.js";
import { settingsFromFlags } from "./flags.js";

/** A mistyped `--dir` must not pass for a folder in which all is well. */
export async function openStore(flags: SettingsOptions): Promise<{ settings: Settings; store: Store }> {
  const settings = await settingsFromFlags(flags);
  const stats = statSync(settings.dir, { throwIfNoEntry: false });
  if (stats ? !stats.isDirectory() : flags.dir !== undefined)
    throw new RespoolError("bad_config", `There is no folder at ${settings.dir}. Check --dir.`);
  return { settings, store: new Store(settings.dir) };
}
