// Finds the calls that belong to a conversation without being its turns. A capture holds those of other users too.
import { asString, type Json, stringsOf } from "../../core/json/values.js";
import { type Entry, httpRecordingOf } from "../../core/recording.js";
import type { Conversation } from "../../core/turn.js";
import { dialectOf, readTurn } from "../../dialects/index.js";
import { opensOrLists } from "../../dialects/mcp/messages.js";
import { currentFiles, eachEntry } from "../../store/entries.js";
import type { SessionStore } from "../../store/store.js";
import { readSteps } from "../../transcript/read-steps.js";
import { startOf } from "./gather.js";

/** How long before its first turn, and after its last, an app may make a call for a conversation. */
const MARGIN_MS = 60_000;

/** A call that is no turn, with the facts that may relate it to a conversation. */
export interface SideCall {
  file: string;
  startedAt: number;
  /** The id of what its reply made or showed. */
  madeId?: string;
  /** The segments of its path. */
  path: string[];
  /** It asks an object something, as a search does, so others may have made such calls too. */
  isQuestion: boolean;
  texts: string[];
  /** It stores or reads the items of one conversation, which only its ids can tell. */
  holdsItems: boolean;
  isMcpSetUp: boolean;
}

function sideCallOf(entry: Entry & { file: string }): SideCall {
  const { file, recording } = entry;
  const common = {
    file,
    startedAt: startOf(entry),
    path: [],
    isQuestion: false,
    holdsItems: false,
    isMcpSetUp: false,
  };
  if (recording.kind === "tool")
    return {
      ...common,
      texts: stringsOf(recording.input),
      isMcpSetUp: opensOrLists(recording.remote?.method),
    };
  const { request, response, objects } = recording;
  const query = [...new URLSearchParams(request.query).values()];
  return {
    ...common,
    madeId: asString(dialectOf(request).reader.fold(response)?.id),
    path: request.path.split("/"),
    isQuestion: request.method === "POST" && objects?.seen !== undefined,
    holdsItems: readSteps([entry]).length > 0,
    texts: stringsOf([request.body ?? null, query]),
  };
}

/** The files in `known` are turns or executions of some conversation, and are not read. */
export function sideCallsIn(session: SessionStore, known: ReadonlySet<string | undefined>): SideCall[] {
  const files = currentFiles(session, session.allFiles()).current.filter((file) => !known.has(file));
  const calls: SideCall[] = [];
  for (const entry of eachEntry(session, files))
    if (entry.recording.kind === "tool" || !readTurn(entry.recording).isDialogue)
      calls.push(sideCallOf(entry));
  return calls;
}

export function relatedCalls(conversation: Conversation, calls: SideCall[]): SideCall[] {
  if (calls.length === 0) return [];
  const { turns, userMessages, conversationId } = conversation;
  const from = startOf(turns[0]?.entry) - MARGIN_MS;
  const until = startOf(turns.at(-1)?.entry) + (turns.at(-1)?.durationMs ?? 0) + MARGIN_MS;
  const ownIds = new Set([conversationId, ...turns.map(({ responseId }) => responseId)]);
  const answers = turns.flatMap(({ output }) =>
    output.flatMap((item) => (item.kind === "message" ? item.text : [])),
  );
  const said = new Set([...userMessages, ...answers]);
  said.delete("");
  const bodies = turns.map(({ entry }): Json => httpRecordingOf(entry)?.request.body ?? null);
  const named = new Set(stringsOf(bodies));
  const madeIds = new Set<string>();

  function belongs({
    startedAt,
    madeId = "",
    path,
    isQuestion,
    texts,
    holdsItems,
    isMcpSetUp,
  }: SideCall): boolean {
    if ([madeId, ...path].some((id) => id && ownIds.has(id))) return true;
    if (holdsItems || startedAt > until) return false;
    if (startedAt >= from && (isMcpSetUp || texts.some((text) => said.has(text)))) return true;
    return (madeId !== "" && named.has(madeId)) || (!isQuestion && path.some((id) => madeIds.has(id)));
  }

  // An object may name another, as a vector store names its files, so the search goes on until it finds no more.
  const related = new Set<SideCall>();
  for (let before = -1; before < related.size; ) {
    before = related.size;
    for (const call of calls.filter((other) => !related.has(other) && belongs(other))) {
      related.add(call);
      if (call.madeId) madeIds.add(call.madeId);
      for (const text of call.texts) named.add(text);
    }
  }
  return [...related];
}
