import { constants } from "node:os";
import type { SettingsOptions } from "../config/settings.js";
import { plural } from "../core/printable.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { describeImport, describeInterception, describeTotals, totalsOf } from "../upkeep/import/describe.js";
import { importSession, type SessionImport } from "../upkeep/import/import-session.js";
import { filesBySession } from "../upkeep/import/sources.js";
import { settingsFromFlags } from "./flags.js";
import { print, printJson, say } from "./output.js";

export async function importFiles(
  paths: string[],
  { json, ...flags }: SettingsOptions & { json?: boolean },
): Promise<void> {
  // An exit, unlike death by a signal, lets the import remove its temporary folder.
  for (const signal of ["SIGINT", "SIGTERM"] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  const settings = await settingsFromFlags(flags);
  const session = settings.session === DEFAULT_SESSION ? flags.session : settings.session;
  const sessions: SessionImport[] = [];
  for (const [name, files] of filesBySession(paths, session)) {
    const result = await importSession(name, files, settings);
    sessions.push(result);
    if (result.error) say(`${result.error} Nothing was imported into session ${JSON.stringify(name)}.`);
    else if (!json) print(describeImport(result).join("\n"));
  }
  const totals = totalsOf(sessions);
  if (json) printJson({ ...totals, sessions });
  else if (sessions.length > 1)
    print(
      `In all: ${describeTotals(totals)}${totals.failed ? `; ${plural(totals.failed, "session")} failed` : ""}`,
    );
  if (!json) for (const line of describeInterception(sessions)) print(line);
  if (totals.imported + totals.unchanged === 0 && sessions.some(({ skipped }) => skipped.otherHost))
    say("To import the calls to a host that serves no model, name it with --intercept.");
  if (totals.failed) process.exitCode = 1;
}
