import type { SettingsOptions } from "../config/settings.js";
import { notAnAge, parseAge } from "../core/age.js";
import { RespoolError } from "../core/errors.js";
import { oneLine, plural } from "../core/printable.js";
import { withProgress } from "../core/system/progress.js";
import { type Checked, checkSession, type Problem } from "../upkeep/check/check-session.js";
import { findTargets } from "../upkeep/check/targets.js";
import { openStore, warnOfNoRecordings } from "./flags.js";
import { print, printJson } from "./output.js";

interface CheckFlags extends SettingsOptions {
  json?: true;
  maxAge?: string;
  /** False under `--no-accepted`. */
  accepted?: boolean;
}

const refreshAdvice = (count: number, prune: string): string =>
  `${plural(count, "recording")} ${count === 1 ? "holds" : "hold"} an accepted answer. To record just those anew, run the tests with a key and ` +
  `RESPOOL_MODE=auto RESPOOL_REFRESH=accepted. For any that no test uses, see \`${prune}\`.`;

export async function check(
  names: string[],
  { json, maxAge, accepted: allowsAccepted = true, ...flags }: CheckFlags,
): Promise<void> {
  const maxAgeMs = maxAge === undefined ? undefined : parseAge(maxAge);
  if (maxAge !== undefined && maxAgeMs === undefined)
    throw new RespoolError("bad_config", `Invalid flag. --max-age: ${notAnAge(maxAge)}.`);
  const { settings, store } = await openStore(flags);

  const {
    recordErrors,
    hints: { rekey, prune, configFile },
  } = settings;
  const warnings: Problem[] = [];
  const problems: Problem[] = [];
  const accepted: Problem[] = [];
  const loose: Checked["loose"] = [];
  let recordings = 0;
  let upgradable = 0;
  for (const target of withProgress("Checking sessions", findTargets(store, names))) {
    const checked = await checkSession(target, settings, { maxAgeMs, recordErrors, rekey });
    recordings += checked.recordings;
    upgradable += checked.upgradable;
    for (const file of checked.loose) loose.push(file);
    for (const problem of checked.problems) {
      if (problem.kind === "accepted") accepted.push(problem);
      if (problem.kind === "warning") warnings.push(problem);
      else if (problem.kind !== "accepted" || !allowsAccepted) problems.push(problem);
    }
  }

  // A check that looked in the wrong place must not pass. Named files, as a commit's hook gives them, may hold none.
  const foundNone = recordings === 0 && names.length === 0;
  if (foundNone) warnOfNoRecordings(settings);
  if (problems.length > 0 || foundNone) process.exitCode = 1;
  const format1 = upgradable + loose.length > 0 ? { upgradable, loose } : undefined;
  if (json)
    return printJson({
      recordings,
      format1,
      accepted: accepted.length ? accepted.map(({ file }) => file) : undefined,
      warnings: warnings.length ? warnings : undefined,
      problems,
    });
  for (const { file, lacks } of loose)
    print(
      oneLine(
        `${file}: [loose] Format 1 did not store ${lacks}, so it matches loosely. To make it exact, record it again.`,
      ),
    );
  if (upgradable > 0) print(`\`${rekey}\` can upgrade ${plural(upgradable, "recording")} from format 1.`);
  for (const { file, kind, message } of [...warnings, ...problems])
    print(oneLine(`${file}: [${kind}] ${message}`));
  if (accepted.length > 0) print(refreshAdvice(accepted.length, prune));
  if (problems.some(({ kind }) => kind === "key"))
    print(
      `If you give rules in code, such as to the Vitest plugin, move them to ${configFile} before you rekey.`,
    );
  print(
    `Checked ${plural(recordings, "recording")}: ${problems.length ? plural(problems.length, "problem") : "no problems"}.`,
  );
}
