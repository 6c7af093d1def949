import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { plural } from "../core/printable.js";
import { readSessions, selectRows } from "../evals/captures.js";
import { redactedLine, writeWhole } from "../evals/row-files.js";
import { toHarnessRun } from "../harness/harness-run.js";
import { secretsOf } from "../redaction/secrets.js";
import { nameToShow } from "../store/catalog/listing.js";
import { openRedacted } from "../transcript/open-redacted.js";
import type { SessionStream } from "../transcript/reader.js";
import { safeSlug } from "../transcript/safe-names.js";
import { chooseSessions, criteriaOf, type FilterFlags, narrowed, sessionsEndingIn } from "./conversations.js";
import { settingsFromFlags } from "./flags.js";
import { say, writeOut } from "./output.js";

interface ExportFlags extends SettingsOptions, FilterFlags {
  format: "rows" | "harness";
  output?: string;
}

async function* rowsOf(selected: AsyncIterable<{ row: object }>): AsyncGenerator<object> {
  for await (const { row } of selected) yield row;
}

async function* harnessRuns(sessions: AsyncIterable<SessionStream>): AsyncGenerator<object> {
  for await (const session of sessions) {
    const conversations = [...session.conversations];
    for (const entry of session.entries)
      entry.file &&= nameToShow({ file: entry.file, slug: safeSlug(entry.recording) });
    yield toHarnessRun({ ...session, conversations });
  }
}

export async function exportSessions(
  names: string[],
  { format, output, dir, config, ...filterFlags }: ExportFlags,
): Promise<void> {
  const settings = await settingsFromFlags({ dir, config });
  const { responseId, filter, isFound, firstFlag } = await criteriaOf(filterFlags);
  if (firstFlag && format !== "rows")
    throw new RespoolError(
      "bad_config",
      `${firstFlag} chooses rows, and a HarnessRun is a whole session. Name the sessions instead.`,
    );
  // The config may have gained a secret since the recordings were made.
  const secrets = secretsOf(settings);
  const stores = chooseSessions(openRedacted(settings.dir, secrets).store, names);
  const sessions = responseId
    ? sessionsEndingIn(responseId, stores)
    : // A HarnessRun holds its whole session anyway.
      readSessions(stores, names.length === 0, format === "rows" ? undefined : Infinity);
  let count = 0;
  async function* lines(): AsyncGenerator<string> {
    for await (const value of format === "rows"
      ? rowsOf(selectRows(narrowed(sessions, isFound), filter, settings.prices))
      : harnessRuns(sessions)) {
      count++;
      yield redactedLine(value, secrets);
    }
    if (count > 0) return;
    throw new RespoolError(
      "no_rows",
      firstFlag
        ? `No conversation in ${settings.dir} passes the filters. Loosen them.`
        : `There is no conversation to export in ${settings.dir}. Record a response or a chat completion, or check --dir.`,
    );
  }

  if (output && output !== "-") {
    await writeWhole(output, lines());
    return say(`Wrote ${plural(count, format === "rows" ? "row" : "run")} to ${output}.`);
  }
  for await (const line of lines()) await writeOut(line);
}
