// Which conversations the arguments and filters of `export` and `extract` stand for.

import { checkSettings } from "../config/schema.js";
import { flagOf } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { plural } from "../core/printable.js";
import { type Conversation, isInstructionRole, type Session } from "../core/turn.js";
import { type RowFilter, rowFilterSchema } from "../evals/captures.js";
import { existingSession } from "../store/find-session.js";
import type { SessionStore, Store } from "../store/store.js";
import { readSession, type SessionStream } from "../transcript/reader.js";
import { entriesOf } from "../transcript/session.js";
import { cutConversation } from "../transcript/single.js";
import { blocksOf, textsIn } from "../viewer/blocks.js";
import { termsWithStandIns } from "../viewer/search.js";
import { holdsEvery } from "../viewer/terms.js";
import { sessionNameOf } from "./flags.js";

export interface FilterFlags extends RowFilter {
  responseId?: string[];
  search?: string;
}

export function chooseSessions(store: Store, names: string[]): SessionStore[] {
  if (names.length === 0) return store.sessions();
  const chosen = names.map((name) => existingSession(store, sessionNameOf(store, name)));
  return [...new Map(chosen.map((session) => [session.folder, session])).values()];
}

function narrowedTo(conversation: Conversation, { name, obsolete, entries }: SessionStream): Session {
  const byFile = new Map(entriesOf(conversation).map((entry) => [entry?.file, entry]));
  return {
    name,
    entries: entries.flatMap(({ file }) => byFile.get(file) ?? []),
    obsolete,
    conversations: [conversation],
  };
}

/** For each id, in their order, a session that holds just the conversation which ends in it. */
export async function* sessionsEndingIn(ids: string[], stores: SessionStore[]): AsyncGenerator<Session> {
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

/** The instructions and the list of tools are left out, since every conversation of an app has the same. */
function spokenTexts(conversation: Conversation): string[] {
  const conversations = [{ ...conversation, branch: undefined }];
  return [...blocksOf({ name: "", entries: [], obsolete: [], conversations })]
    .filter((block) => block.kind !== "instructions" && block.kind !== "tools")
    .filter((block) => block.kind !== "message" || !isInstructionRole(block.role))
    .flatMap(textsIn);
}

/** Tells whether a conversation holds every word and quoted phrase of the query, as the viewer's search finds them. */
async function searchFor(query: string | undefined): Promise<(conversation: Conversation) => boolean> {
  if (query === undefined) return () => true;
  const terms = await termsWithStandIns(query);
  if (terms.length === 0)
    throw new RespoolError("bad_config", "Invalid flag. --search: give the text to look for.");
  return (conversation) => holdsEvery(spokenTexts(conversation), terms);
}

/** What a conversation has to pass. `firstFlag` names the first filter that was given, if any was. */
export async function criteriaOf({ responseId, search, ...flags }: FilterFlags) {
  const filter = checkSettings<RowFilter>(rowFilterSchema, flags, flagOf, "flag");
  const [firstFlag] = search === undefined ? Object.keys(filter).map(flagOf) : ["--search"];
  return { responseId, filter, isFound: await searchFor(search), firstFlag };
}

/** The same sessions, with only the conversations that `keeps` says yes to. */
export async function* narrowed(
  sessions: AsyncIterable<SessionStream>,
  keeps: (conversation: Conversation, session: SessionStream) => boolean,
): AsyncGenerator<SessionStream> {
  function* kept(session: SessionStream): Generator<Conversation> {
    for (const conversation of session.conversations) if (keeps(conversation, session)) yield conversation;
  }
  for await (const session of sessions) {
    yield {
      name: session.name,
      obsolete: session.obsolete,
      conversations: kept(session),
      get entries() {
        return session.entries;
      },
    };
  }
}
