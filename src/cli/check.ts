import type { SettingsOptions } from "../config/settings.js";
import { plural, printable } from "../core/printable.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { parseAge } from "../upkeep/check/age.js";
import { checkSession, type Problem } from "../upkeep/check/check-session.js";
import { findTargets } from "../upkeep/check/targets.js";
import { openStore } from "./open-store.js";
import { oneLine } from "./paint.js";

export async function check(
  names: string[],
  { json, maxAge, ...flags }: SettingsOptions & { json?: true; maxAge?: string },
): Promise<void> {
  const maxAgeMs = maxAge === undefined ? undefined : parseAge(maxAge);
  const { settings, store } = await openStore(flags);
  const options = { secrets: environmentSecrets(process.env), maxAgeMs };
  const problems: Problem[] = [];
  let recordings = 0;
  for (const target of findTargets(store, names)) {
    const checked = await checkSession(target, settings, options);
    recordings += checked.recordings;
    for (const problem of checked.problems) problems.push(problem);
  }

  const lines = json
    ? [printable(JSON.stringify({ recordings, problems }, null, 2))]
    : [
        ...problems.map(({ file, kind, message }) => oneLine(`${file}: [${kind}] ${message}`)),
        `Checked ${plural(recordings, "recording")}: ${problems.length ? plural(problems.length, "problem") : "no problems"}.`,
      ];
  if (problems.length > 0) process.exitCode = 1;
  process.stdout.write(`${lines.join("\n")}\n`);
}
