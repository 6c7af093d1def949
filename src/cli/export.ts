import { once } from "node:events";
import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { plural } from "../core/printable.js";
import type { Conversation, Session } from "../core/turn.js";
import { redactedLines, writeWhole } from "../evals/row-files.js";
import { toEvaluationRows } from "../evals/rows/to-evaluation-rows.js";
import { toHarnessRun } from "../harness/harness-run.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { Secrets } from "../redaction/secrets.js";
import { existingSession } from "../store/find-session.js";
import { FolderStore } from "../store/folder-store.js";
import type { SessionStore, Store } from "../store/store.js";
import { readSession } from "../transcript/session.js";
import { conversationAt } from "../transcript/single.js";
import { sessionNameOf, settingsFromFlags } from "./flags.js";
import { say } from "./output.js";

interface ExportFlags extends SettingsOptions {
  format: "rows" | "harness";
  responseId?: string[];
  output?: string;
}

function chooseSessions(store: Store, names: string[]): SessionStore[] {
  if (names.length === 0) return store.sessions();
  const chosen = names.map((name) => existingSession(store, sessionNameOf(store, name)));
  return [...new Map(chosen.map((session) => [session.folder, session])).values()];
}

function narrowedTo(conversation: Conversation, session: Session): Session {
  const { turns, toolCalls } = conversation;
  const own = new Set([...turns.map(({ entry }) => entry), ...toolCalls.map(({ execution }) => execution)]);
  return {
    ...session,
    entries: session.entries.filter((entry) => own.has(entry)),
    conversations: [conversation],
  };
}

/** For each id, in their order, a session that holds just the conversation which ends in it. */
function sessionsEndingIn(ids: string[], stores: SessionStore[]): Session[] {
  const found = new Map<string, Session | undefined>(ids.map((id) => [id, undefined]));
  for (const store of stores) {
    const wanted = [...found.keys()].filter((id) => !found.get(id));
    if (wanted.length === 0) break;
    const session = readSession(store);
    for (const id of wanted) {
      const conversation = conversationAt(session, id);
      if (conversation) found.set(id, narrowedTo(conversation, session));
    }
  }
  return [...found].map(([id, session]) => {
    if (session) return session;
    throw new RespoolError(
      "unknown_response",
      `No response has the id ${JSON.stringify(id)} in the ${plural(stores.length, "session")} searched. "respool show --json" gives a session's ids.`,
    );
  });
}

export async function exportSessions(
  names: string[],
  { format, responseId, output, ...flags }: ExportFlags,
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  const stores = chooseSessions(new FolderStore(settings.dir), names);
  const convert = format === "rows" ? toEvaluationRows : (session: Session) => [toHarnessRun(session)];
  let count = 0;
  // One session is in memory at a time.
  function* values(): Generator<object> {
    for (const source of responseId ? sessionsEndingIn(responseId, stores) : stores) {
      const converted = convert("conversations" in source ? source : readSession(source));
      count += converted.length;
      yield* converted;
    }
    if (count > 0) return;
    throw new RespoolError(
      "no_rows",
      `There is no conversation to export in ${settings.dir}. Record a response or a chat completion, or check --dir.`,
    );
  }

  // The config may have gained a secret since the recordings were made.
  const lines = redactedLines(values(), new Secrets(settings, environmentSecrets(process.env)));
  if (output && output !== "-") {
    await writeWhole(output, lines);
    return say(`Wrote ${plural(count, format === "rows" ? "row" : "run")} to ${output}.`);
  }
  for (const line of lines) if (!process.stdout.write(line)) await once(process.stdout, "drain");
}
