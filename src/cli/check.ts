import type { SettingsOptions } from "../config/settings.js";
import { plural } from "../core/printable.js";

import { parseAge } from "../upkeep/check/age.js";
import { checkSession, type Problem } from "../upkeep/check/check-session.js";
import { findTargets } from "../upkeep/check/targets.js";
import { openStore } from "./flags.js";
import { oneLine, print, printJson } from "./output.js";

export async function check(
  names: string[],
  { json, maxAge, ...flags }: SettingsOptions & { json?: true; maxAge?: string },
): Promise<void> {
  const maxAgeMs = maxAge === undefined ? undefined : parseAge(maxAge);
  const { settings, store } = await openStore(flags);

  const warnings: Problem[] = [];
  const problems: Problem[] = [];
  let recordings = 0;
  for (const target of findTargets(store, names)) {
    const checked = await checkSession(target, settings, { maxAgeMs, recordErrors: settings.recordErrors });
    recordings += checked.recordings;
    for (const problem of checked.problems) (problem.kind === "warning" ? warnings : problems).push(problem);
  }

  if (problems.length > 0) process.exitCode = 1;
  if (json) return printJson({ recordings, warnings: warnings.length ? warnings : undefined, problems });
  for (const { file, kind, message } of [...warnings, ...problems])
    print(oneLine(`${file}: [${kind}] ${message}`));
  print(
    `Checked ${plural(recordings, "recording")}: ${problems.length ? plural(problems.length, "problem") : "no problems"}.`,
  );
}
