import type { SettingsOptions } from "../config/settings.js";
import { plural } from "../core/printable.js";
import { withProgress } from "../core/system/progress.js";
import { parseAge } from "../upkeep/check/age.js";
import { type Checked, checkSession, type Problem } from "../upkeep/check/check-session.js";
import { findTargets } from "../upkeep/check/targets.js";
import { openStore, warnOfNoRecordings } from "./flags.js";
import { oneLine, print, printJson } from "./output.js";

export async function check(
  names: string[],
  { json, maxAge, ...flags }: SettingsOptions & { json?: true; maxAge?: string },
): Promise<void> {
  const maxAgeMs = maxAge === undefined ? undefined : parseAge(maxAge);
  const { settings, store } = await openStore(flags);

  const {
    recordErrors,
    hints: { rekey, configFile },
  } = settings;
  const warnings: Problem[] = [];
  const problems: Problem[] = [];
  const loose: Checked["loose"] = [];
  let recordings = 0;
  let upgradable = 0;
  for (const target of withProgress("Checking sessions", findTargets(store, names))) {
    const checked = await checkSession(target, settings, { maxAgeMs, recordErrors, rekey });
    recordings += checked.recordings;
    upgradable += checked.upgradable;
    for (const file of checked.loose) loose.push(file);
    for (const problem of checked.problems) (problem.kind === "warning" ? warnings : problems).push(problem);
  }

  // A check that looked in the wrong place must not pass. Named files, as a commit's hook gives them, may hold none.
  const foundNone = recordings === 0 && names.length === 0;
  if (foundNone) warnOfNoRecordings(settings);
  if (problems.length > 0 || foundNone) process.exitCode = 1;
  const format1 = upgradable + loose.length > 0 ? { upgradable, loose } : undefined;
  if (json)
    return printJson({ recordings, format1, warnings: warnings.length ? warnings : undefined, problems });
  for (const { file, lacks } of loose)
    print(
      oneLine(
        `${file}: [loose] Format 1 did not store ${lacks}, so it matches loosely. To make it exact, record it again.`,
      ),
    );
  if (upgradable > 0) print(`\`${rekey}\` can upgrade ${plural(upgradable, "recording")} from format 1.`);
  for (const { file, kind, message } of [...warnings, ...problems])
    print(oneLine(`${file}: [${kind}] ${message}`));
  if (problems.some(({ kind }) => kind === "key"))
    print(
      `If you give rules in code, such as to the Vitest plugin, move them to ${configFile} before you rekey.`,
    );
  print(
    `Checked ${plural(recordings, "recording")}: ${problems.length ? plural(problems.length, "problem") : "no problems"}.`,
  );
}
