import { existsSync } from "node:fs";
import type { Settings, SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { isOff } from "../core/modes.js";
import { plural } from "../core/printable.js";
import { type Secrets, secretsOf } from "../redaction/secrets.js";
import { describeCounts } from "../runs/report/journal.js";
import { Store } from "../store/store.js";
import { MAX_TRASH_DAYS } from "../store/trash.js";
import { safeSessionName, withSafeNames } from "../transcript/safe-names.js";
import { checkRunsAllTests, findUnused } from "../upkeep/prune/pool.js";
import { findMarked, type Removal, remove } from "../upkeep/prune/removal.js";
import { settingsFromFlags } from "./flags.js";
import { print, printJson, say } from "./output.js";
import { recordingCommand, remediesFor } from "./recording-command.js";

interface PruneFlags extends SettingsOptions {
  yes?: boolean;
  json?: boolean;
}

const REASONS: Record<Removal["reason"], string> = {
  obsolete: "not used by its last passing run that was not strict",
  unused: "not used by the command",
  test_gone: "its test is no longer in its file",
  file_gone: "its test file no longer exists",
};

interface ShownRemoval extends Pick<Removal, "reason" | "files"> {
  session: string;
}

const shown = ({ session, reason, files }: Removal, secrets: Secrets): ShownRemoval => ({
  session: safeSessionName(session.name, secrets),
  reason,
  files: files.map((file) => session.shown(file)),
});

const describe = ({ session, reason, files }: ShownRemoval): string =>
  [`Session ${JSON.stringify(session)}: ${REASONS[reason]}`, ...files].join("\n  ");

function conclusion(removals: ShownRemoval[], deleted: boolean): string {
  if (removals.length === 0) return "Nothing to prune.";
  const count = removals.reduce((sum, { files }) => sum + files.length, 0);
  const amount = `${plural(count, "recording")} in ${plural(removals.length, "session")}`;
  return deleted
    ? `Deleted ${amount}. For ${MAX_TRASH_DAYS} days, auto gets back from .trash/ any that it needs.`
    : `${amount} would be deleted. Add --yes to delete.`;
}

async function unusedBy(
  command: string[],
  flags: SettingsOptions,
  settings: Settings,
  json: boolean,
): Promise<Removal[]> {
  checkRunsAllTests(command);
  const { startServer } = await import("../server/server.js");
  const { runBehindProxy } = await import("./behind-proxy.js");
  const toolMode = settings.toolMode && isOff(settings.toolMode) ? settings.toolMode : "strict";
  const strict = { ...settings, mode: "strict", toolMode, fault: false, failOnUnused: false } as const;
  const proxy = await startServer(strict, {
    log: say,
    remedy: recordingCommand(flags, settings, command),
    summarizes: true,
  });
  return findUnused(proxy.engine, strict, async () => {
    const result = await runBehindProxy(command, proxy, {
      marksObsolete: false,
      keepsStdout: json,
      remedies: remediesFor(flags, settings, command),
    });
    say(`${describeCounts(proxy.engine.journal.counts)} (mode strict).`);
    return result;
  });
}

export async function prune(
  command: string[],
  { yes = false, json = false, ...flags }: PruneFlags,
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  const secrets = secretsOf(settings);
  const store = withSafeNames(new Store(settings.dir), secrets);
  const folder = flags.session === undefined ? store.root : store.session(flags.session).folder;
  if (!existsSync(folder) && (flags.dir !== undefined || flags.session !== undefined))
    throw new RespoolError("not_found", `There is no folder ${folder}. Check --dir and --session.`);
  const [word, ...rest] = command;
  if (word && rest.length === 0 && store.session(word).stamp())
    throw new RespoolError(
      "bad_flag",
      `${word} would be run as a command. To prune that session, use --session.`,
    );

  const {
    removals: listed,
    problems: damage,
    stale,
  } = command.length > 0
    ? { removals: await unusedBy(command, flags, settings, json), problems: [], stale: [] }
    : findMarked(store, flags.session);

  const problems = damage.map((problem) => secrets.slugs(problem));
  const sessions: ShownRemoval[] = [];
  for (const removal of listed) {
    const done = yes ? await remove(store, removal, settings) : removal;
    if (done.files.length === 0 && removal.files.length > 0) continue;
    const entry = shown(done, secrets);
    sessions.push(entry);
    if (!json) print(describe(entry));
  }
  if (yes) store.trash.sweep();
  if (json) printJson({ deleted: yes, sessions, problems });
  else print(conclusion(sessions, yes));
  for (const session of stale)
    say(
      `Session ${JSON.stringify(safeSessionName(session.name, secrets))} is left whole: its session.json names recordings that are gone. Run its tests first.`,
    );
  for (const problem of problems) say(problem);
  if (problems.length > 0) process.exitCode = 1;
}
