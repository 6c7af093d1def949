import { checkSettings } from "../config/schema.js";
import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { plural } from "../core/printable.js";
import type { Conversation, Session } from "../core/turn.js";
import { type RowFilter, readSessions, rowFilterSchema, selectRows } from "../evals/captures.js";
import { redactedLine, writeWhole } from "../evals/row-files.js";
import { toHarnessRun } from "../harness/harness-run.js";
import { secretsOf } from "../redaction/secrets.js";
import { existingSession } from "../store/find-session.js";
import { nameToShow } from "../store/listing.js";
import type { SessionStore, Store } from "../store/store.js";
import { openRedacted } from "../transcript/open-redacted.js";
import { readSession, type SessionStream } from "../transcript/reader.js";
import { safeSlug } from "../transcript/safe-names.js";
import { cutConversation } from "../transcript/single.js";
import { sessionNameOf, settingsFromFlags } from "./flags.js";
import { say, writeOut } from "./output.js";

interface ExportFlags extends SettingsOptions, RowFilter {
  format: "rows" | "harness";
  responseId?: string[];
  output?: string;
}

function chooseSessions(store: Store, names: string[]): SessionStore[] {
  if (names.length === 0) return store.sessions();
  const chosen = names.map((name) => existingSession(store, sessionNameOf(store, name)));
  return [...new Map(chosen.map((session) => [session.folder, session])).values()];
}

function narrowedTo(conversation: Conversation, { name, obsolete, entries }: SessionStream): Session {
  const { turns, toolCalls } = conversation;
  const own = [...turns.map(({ entry }) => entry), ...toolCalls.map(({ execution }) => execution)];
  const byFile = new Map(own.map((entry) => [entry?.file, entry]));
  return {
    name,
    entries: entries.flatMap(({ file }) => byFile.get(file) ?? []),
    obsolete,
    conversations: [conversation],
  };
}

/** For each id, in their order, a session that holds just the conversation which ends in it. */
async function* sessionsEndingIn(ids: string[], stores: SessionStore[]): AsyncGenerator<Session> {
  const found = new Map<string, Session | undefined>(ids.map((id) => [id, undefined]));
  for (const store of stores) {
    const wanted = new Set([...found.keys()].filter((id) => !found.get(id)));
    if (wanted.size === 0) break;
    const session = await readSession(store);
    const cut = new Map<string, Conversation | undefined>();
    for (const conversation of session.conversations) {
      for (const { responseId: id = "" } of conversation.turns)
        if (wanted.delete(id)) cut.set(id, cutConversation(conversation, id));
    }
    for (const [id, conversation] of cut) found.set(id, conversation && narrowedTo(conversation, session));
  }
  yield* [...found].map(([id, session]) => {
    if (session) return session;
    throw new RespoolError(
      "unknown_response",
      `No response has the id ${JSON.stringify(id)} in the ${plural(stores.length, "session")} searched. "npx respool show --json" gives a session's ids.`,
    );
  });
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
  { format, responseId, output, dir, config, ...filterFlags }: ExportFlags,
): Promise<void> {
  const settings = await settingsFromFlags({ dir, config });
  const filter = checkSettings<RowFilter>(rowFilterSchema, filterFlags, (name) => `--${name}`, "flag");
  const [filtered] = Object.keys(filter);
  if (filtered && format !== "rows")
    throw new RespoolError(
      "bad_config",
      `--${filtered} chooses rows, and a HarnessRun is a whole session. Name the sessions instead.`,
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
      ? selectRows(sessions, filter, settings.prices)
      : harnessRuns(sessions)) {
      count++;
      yield redactedLine(value, secrets);
    }
    if (count > 0) return;
    throw new RespoolError(
      "no_rows",
      filtered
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
