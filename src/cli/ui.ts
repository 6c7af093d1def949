import { existsSync } from "node:fs";
import type { SettingsOptions } from "../config/settings.js";
import { startViewer } from "../server/viewer-server.js";
import { settingsFromFlags } from "./flags.js";
import { say } from "./output.js";
import { untilStopped } from "./serve.js";

export async function ui({ results, ...flags }: SettingsOptions & { results?: string }): Promise<void> {
  const settings = await settingsFromFlags(flags);
  // A port in the config or the environment is the proxy's, which may well be running.
  const { url, close } = await startViewer(settings, flags.port, results);
  const stopped = untilStopped();
  process.stdout.write(`${url}\n`);
  say(`showing ${settings.dir}, read-only; stop with Ctrl-C`);
  if (!existsSync(settings.dir)) say("That folder does not exist yet. Check --dir.");
  if (results && !existsSync(results)) say(`The folder ${results} does not exist yet. Check --results.`);
  await stopped;
  await close();
}
