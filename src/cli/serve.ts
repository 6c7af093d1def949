import { linkVariables } from "../config/app-environment.js";
import { SERVE_PORT } from "../config/base-urls.js";
import type { SettingsOptions } from "../config/settings.js";
import { isOffline, overwrites } from "../core/modes.js";
import { describeCounts } from "../runs/report/journal.js";
import { startServer } from "../server/server.js";
import { isCapturedName } from "../store/names.js";
import { settingsFromFlags } from "./flags.js";
import { say } from "./output.js";
import { recordingCommand, remediesFor } from "./recording-command.js";

export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => resolve());
  });
}

export async function serve(flags: SettingsOptions): Promise<void> {
  const settings = await settingsFromFlags(flags, {
    defaults: (mode) => ({
      port: SERVE_PORT,
      repeat: mode && overwrites(mode) ? "next" : "cycle",
    }),
  });
  const hints = { ...settings.hints, needsRestart: true };
  const { url, link, engine, close } = await startServer({ ...settings, hints }, { log: say });
  // The app and the open page hold this address, so the next server must not pick another port.
  const again = settings.port === 0 ? { ...flags, port: Number(new URL(url).port) } : flags;
  engine.remedy = recordingCommand(again, settings);
  engine.listeners.add(({ problem, brief, outcome, label, file }) => {
    if (problem) say(brief ?? problem.message);
    else if (outcome === "recorded" && !isCapturedName(file ?? "")) say(`recorded ${label} as ${file}`);
  });
  const stopped = untilStopped();
  const variables = Object.entries(linkVariables(link, isOffline(settings.mode)));
  process.stdout.write(variables.map(([name, value]) => `${name}=${value}\n`).join(""));
  say(`mode ${settings.mode}, recordings in ${settings.dir}`);
  say(`viewer at ${url.replace(/v1$/, "_respool/ui")}`);
  await stopped;
  engine.hurry();
  // Nothing says that the app went through all of a session, so nothing is marked obsolete.
  await close({ passed: true, partial: true });
  for (const text of engine.journal.misses.describe(remediesFor(again, settings))) say(text);
  say(`${describeCounts(engine.journal.counts)}.`);
  // Misses are the client's to judge, but a reply that could not be stored or refreshed is our failure.
  if (engine.journal.problems.some(({ code }) => code === "write_failed" || code === "not_refreshed"))
    process.exitCode = 1;
}
