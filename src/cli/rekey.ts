import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { oneLine, plural } from "../core/printable.js";
import { withProgress } from "../core/system/progress.js";
import { REDACTED } from "../matching/placeholders.js";
import { secretsOf } from "../redaction/secrets.js";
import { existingSession } from "../store/find-session.js";
import { fileName, slugIn, TRANSCRIPT_FILE, withoutSlug } from "../store/names.js";
import { refuseRulesOfPlugin } from "../upkeep/rekey/plugin-rules.js";
import { rekeySession, type SessionRekeyed } from "../upkeep/rekey/rekey-session.js";
import { cleanTrash } from "../upkeep/rekey/trashed.js";
import { openStore, sessionNameOf, warnOfNoRecordings } from "./flags.js";
import { print, printJson, say } from "./output.js";

/** Files are named by their paths. */
interface Report extends Omit<SessionRekeyed, "collisions" | "transcript" | "scrubbed"> {
  dryRun: boolean;
  collisions: { file: string; takes: string[] }[];
  /** Those that were out of date though their recordings needed no change. */
  transcripts?: string[];
  errors: { session: string; message: string }[];
}

/** The old name of a file that was scrubbed. If its slug changed too, the old slug held what was taken out. */
const withoutOldSlug = (from: string, to: string): string =>
  slugIn(from) && slugIn(from) !== slugIn(to) ? REDACTED + withoutSlug(from) : from;

function describe({ dryRun, recordings, changes, collisions, pinned, transcripts = [] }: Report): string[] {
  const verb = dryRun ? "Would change" : "Changed";
  const collided = collisions.length ? `, with ${plural(collisions.length, "collision")}` : "";
  const tally = `${verb} ${changes.length} of ${plural(recordings, "recording")}${collided}.`;
  return [
    ...changes.map(({ from, to, rewritten, copy }) => {
      if (copy) return `${from} (removed, as a copy of ${to})`;
      return `${from}${from === to ? "" : ` -> ${to}`}${rewritten ? " (rewritten)" : ""}`;
    }),
    ...transcripts.map((file) => `${file} (${dryRun ? "out of date" : "brought up to date"})`),
    ...collisions.flatMap(({ file, takes }) => [
      `Collision: these now match the same request, and are served in turn as the takes of ${file}:`,
      ...takes.map((take, index) => `  ${index + 1}. ${take}`),
    ]),
    ...(pinned.length
      ? [
          `${plural(pinned.length, "tool recording")} kept the old key, which was made from values that are not stored. Any that now misses must be recorded again.`,
        ]
      : []),
    tally,
  ];
}

export async function rekey(
  names: string[],
  { json, dryRun = false, ...flags }: SettingsOptions & { json?: true; dryRun?: boolean },
): Promise<void> {
  const { settings, store } = await openStore(flags);
  await refuseRulesOfPlugin(settings);
  const sessions = names.length
    ? [...new Set(names)].map((name) => existingSession(store, sessionNameOf(store, name)))
    : store.sessions({ renamed: true });

  // An old name or a callback's error may quote what is being taken out.
  const secrets = secretsOf(settings);
  const report: Report = { dryRun, recordings: 0, changes: [], collisions: [], pinned: [], errors: [] };

  for (const session of withProgress("Rekeying sessions", sessions)) {
    try {
      const done = await rekeySession(session, settings, { dryRun });
      report.recordings += done.recordings;
      const shownOld = (from: string, to: string): string =>
        session.shown(done.scrubbed.has(from) ? withoutOldSlug(from, to) : from);
      for (const change of done.changes)
        report.changes.push({
          ...change,
          from: shownOld(change.from, change.to),
          to: session.shown(change.to),
        });
      if (done.transcript && done.changes.length === 0)
        report.transcripts = [...(report.transcripts ?? []), session.shown(TRANSCRIPT_FILE)];
      for (const { stem, files } of done.collisions) {
        const first = fileName(stem, 1);
        report.collisions.push({
          file: session.shown(first),
          takes: files.map((file) => shownOld(file, first)),
        });
      }
      for (const file of done.pinned) report.pinned.push(session.shown(file));
    } catch (error) {
      if (!(error instanceof RespoolError)) throw error;
      report.errors.push({ session: secrets.text(session.name), message: secrets.slugs(error.message) });
    }
  }

  // The trash may hold sessions that are gone. A secret must not stay in any, whichever were named.
  if (!dryRun) await cleanTrash(store, settings, sessions);

  // A session that was moved for the secret in its name may leave a parent folder behind.
  if (!dryRun) store.removeEmptyFolders((place) => secrets.slugs(place) !== place);

  if (sessions.length === 0) warnOfNoRecordings(settings);
  if (report.errors.length > 0) process.exitCode = 1;
  if (json) printJson(report);
  else print(describe(report).map(oneLine).join("\n"));
  for (const { session, message } of report.errors)
    say(`Session ${JSON.stringify(session)} was not rekeyed. ${message}`);
}
