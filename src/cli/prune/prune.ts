import { existsSync } from "node:fs";
import type { SettingsOptions } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import { plural, printable } from "../../core/printable.js";
import { Store } from "../../store/store.js";
import { settingsFromFlags } from "../flags.js";
import { say } from "../output.js";
import { findMarked, type Removal, remove } from "./removal.js";

interface PruneFlags extends SettingsOptions {
  yes?: boolean;
  json?: boolean;
}

const REASONS: Record<Removal["reason"], string> = {
  obsolete: "not used by its last passing run",
  unused: "not used by the command",
  test_gone: "its test is no longer in its file",
  file_gone: "its test file no longer exists",
};

const pathsOf = ({ session, files }: Removal): string[] => files.map((file) => session.shown(file));

function describe(removal: Removal): string {
  const heading = `Session ${JSON.stringify(removal.session.name)}: ${REASONS[removal.reason]}`;
  return printable(`${[heading, ...pathsOf(removal)].join("\n  ")}\n`);
}

function conclusion(removals: Removal[], deleted: boolean): string {
  if (removals.length === 0) return "Nothing to prune.";
  const count = removals.reduce((sum, { files }) => sum + files.length, 0);
  const what = `${plural(count, "recording")} in ${plural(removals.length, "session")}`;
  return deleted ? `Deleted ${what}.` : `${what} would be deleted. Add --yes to delete.`;
}

export async function prune(
  command: string[],
  { yes = false, json = false, ...flags }: PruneFlags,
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  const store = new Store(settings.dir);
  const folder = flags.session === undefined ? store.root : store.session(flags.session).folder;
  if (!existsSync(folder) && (flags.dir !== undefined || flags.session !== undefined))
    throw new RespoolError("not_found", `There is no folder ${folder}. Check --dir and --session.`);
  const [word, ...rest] = command;
  if (word && rest.length === 0 && store.session(word).stamp())
    throw new RespoolError(
      "bad_flag",
      `${word} would be run as a command. To prune that session, use --session.`,
    );

  const { removals, problems } =
    command.length > 0
      ? { removals: await (await import("./pool.js")).findUnused(command, settings, json), problems: [] }
      : findMarked(store, flags.session);

  if (!json) process.stdout.write(removals.map(describe).join(""));
  if (yes) for (const removal of removals) remove(store, removal);
  const sessions = removals.map((removal) => ({
    session: removal.session.name,
    reason: removal.reason,
    files: pathsOf(removal),
  }));
  const report = json
    ? JSON.stringify({ deleted: yes, sessions, problems }, null, 2)
    : conclusion(removals, yes);
  process.stdout.write(`${report}\n`);
  for (const problem of problems) say(problem);
  if (problems.length > 0) process.exitCode = 1;
}
