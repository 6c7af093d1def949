import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { printable } from "../core/printable.js";
import type { Conversation } from "../core/turn.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { Store } from "../store/store.js";
import { Catalog } from "../viewer/catalog.js";
import { listSessions } from "../viewer/folders.js";
import { counted, formatAge } from "../viewer/format.js";
import { readSound } from "../viewer/reading.js";
import { stepsOf } from "../viewer/steps.js";
import { settingsFromFlags } from "./flags.js";
import { say } from "./output.js";
import { oneLine, paint } from "./paint.js";
import { sessionNameOf } from "./session-argument.js";
import { stepLines } from "./step-lines.js";

function chooseSession(store: Store, given: string | undefined, configured: string): string {
  if (given !== undefined) return sessionNameOf(store, given);
  if (configured !== DEFAULT_SESSION || store.session(configured).stamp()) return configured;
  const [only, another] = listSessions(store.root);
  if (!another) return only?.folder ?? configured;
  throw new RespoolError("unknown_session", 'There are several sessions. Name one; "respool ls" lists them.');
}

/** As `loadSession` gives it, but naming each recording by its file and holding each item once. */
const conversationJson = ({ turns, toolCalls, ...rest }: Conversation) => ({
  ...rest,
  turns: turns.map(({ entry, input: _input, output: _output, ...turn }) => ({ ...turn, file: entry?.file })),
  toolCalls: toolCalls.map(({ execution, call: _call, result: _result, ...toolCall }) => ({
    ...toolCall,
    file: execution?.file,
  })),
});

export async function show(
  given: string | undefined,
  { json, ...flags }: SettingsOptions & { json?: true },
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  const store = new Store(settings.dir);
  const digest = await new Catalog(store).session(
    chooseSession(store, given ?? flags.session, settings.session),
  );
  const session = await readSound(digest);
  const { row, damaged } = digest;
  if (json) {
    const conversations = session.conversations.map(conversationJson);
    process.stdout.write(`${printable(JSON.stringify({ ...row, conversations }, null, 2))}\n`);
  } else {
    const facts = [
      counted(row.calls, "call"),
      row.tools && counted(row.tools, "tool run"),
      counted(row.tokens, "token"),
      row.recordedAt && `recorded ${formatAge(row.recordedAt)}`,
      row.obsolete && `${row.obsolete} obsolete, not shown`,
    ].filter(Boolean);
    process.stdout.write(`${paint(oneLine(row.name), "bold")}  ${paint(facts.join(" · "), "dim")}\n`);
    for (const step of stepsOf(session)) process.stdout.write(`${stepLines(step).join("\n")}\n`);
  }
  for (const { problem } of damaged) say(problem);
  // The transcript has a hole in it.
  if (damaged.length > 0) process.exitCode = 1;
}
