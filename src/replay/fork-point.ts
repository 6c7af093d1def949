// Under `liveFrom`: whether a call comes before the user's N-th message, and so replays, or after it.

import type { RecordedRequest } from "../core/http/exchange.js";
import { httpRecordingOf } from "../core/recording.js";
import { type Conversation, type Item, type TurnReading, userMessagesIn } from "../core/turn.js";
import { linksOf } from "../dialects/index.js";
import type { Identity } from "../matching/identity.js";
import { withoutNumbers } from "../matching/placeholders.js";
import type { Call } from "../runs/call.js";
import type { Fork } from "../runs/fork/fork.js";
import { perRun, type Run } from "../runs/run.js";
import { eachEntry, readEntries } from "../store/entries.js";
import { readRequest } from "../transcript/comparison/setup.js";
import { sessionOf } from "../transcript/session.js";
import { identityOf } from "./accept/sources.js";
import { upcomingFile } from "./siblings.js";

const conversationsSoFar = ({ session, takes }: Run): Conversation[] =>
  sessionOf("", [...eachEntry(session, takes.usedFiles(), true)]).conversations;

const itemsUpTo = ({ items }: Conversation, turn: number): Item[] =>
  items.filter((item) => item.turn !== undefined && item.turn <= turn);

const reaches = (items: Item[], { fork }: Run): boolean =>
  fork !== undefined && userMessagesIn(items).length >= fork.liveFrom;

/** The conversation that a request carries on by an id, with the items that the server holds of it. */
function heldFor(
  run: Run,
  { previousId, conversationId }: TurnReading,
): { conversation?: Conversation; items: Item[] } {
  for (const conversation of previousId || conversationId ? conversationsSoFar(run).reverse() : []) {
    if (conversationId && conversation.conversationId === conversationId)
      return { conversation, items: conversation.items };
    const turn = conversation.turns.findIndex(({ responseId }) => previousId && responseId === previousId);
    if (turn !== -1) return { conversation, items: itemsUpTo(conversation, turn) };
  }
  return { items: [] };
}

/** The first user message as the key holds it, so that today's values of variables make no difference. */
const openingIn = (request: RecordedRequest, { keyed }: Identity): string =>
  withoutNumbers(userMessagesIn(readRequest({ ...request, body: keyed }).input)[0] ?? "");

async function openingOf(run: Run, conversation: Conversation | undefined): Promise<string | undefined> {
  const first = httpRecordingOf(conversation?.turns[0]?.entry);
  return first && openingIn(first.request, await identityOf(run, first));
}

/** The first messages and the files of what comes before the user's N-th message, in the original's conversations that get that far. */
const earlierParts = perRun(async (run) => {
  const { entries, conversations } = sessionOf("", readEntries(run.namedSession).current);
  const parts = { openings: new Set<string>(), files: new Set<string | undefined>() };
  const ids = new Set<string | undefined>();
  for (const conversation of conversations.filter(({ items }) => reaches(items, run))) {
    parts.openings.add((await openingOf(run, conversation)) ?? "");
    ids.add(conversation.conversationId);
    for (const { call, execution } of conversation.toolCalls)
      if (!reaches(itemsUpTo(conversation, call.turn ?? 0), run)) parts.files.add(execution?.file);
  }
  // The call that opens a conversation on the server comes before its first turn.
  for (const { file, recording } of entries) {
    const links = linksOf(recording);
    if (links.buildsOn.length === 0 && links.ids.some((id) => ids.has(id))) parts.files.add(file);
  }
  return parts;
});

async function isLiveTurn(run: Run, fork: Fork, call: Call, reading: TurnReading): Promise<boolean> {
  const held = heldFor(run, reading);
  const count = userMessagesIn([...held.items, ...reading.input]).length;
  fork.mostMessages = Math.max(fork.mostMessages, count);
  if (count >= fork.liveFrom) return true;
  if (!fork.hasGoneLive) return false;
  // A short dialogue is now the start of the app's next conversation, or else a helper's, such as a sub-agent's.
  const opening = (await openingOf(run, held.conversation)) ?? openingIn(call.itself.real, call.identity);
  return !(await earlierParts(run)).openings.has(opening);
}

/** A tool, or a call that is no turn, goes with the turn before it. */
async function isLiveBetweenTurns(run: Run, fork: Fork, call: Call): Promise<boolean> {
  if (!fork.hasGoneLive) return false;
  if ((await earlierParts(run)).files.has(upcomingFile(run, call.lookup))) return false;
  // Conversations may run side by side, so the last turn need not be the one that asked for a tool.
  const waitsForTool = ({ items, toolCalls }: Conversation): boolean =>
    reaches(items, run) && toolCalls.some(({ status }) => status === "pending");
  return fork.wasLastTurnLive || conversationsSoFar(run).some(waitsForTool);
}

/** Says whether the call is past the point at which the run forks, and notes what it shows for later calls. */
export async function isPastFork(run: Run, fork: Fork, call: Call): Promise<boolean> {
  if (fork.liveFrom === 1) return true;
  const reading = call.kind === "http" ? readRequest(call.itself.real) : undefined;
  if (!reading?.isDialogue) return isLiveBetweenTurns(run, fork, call);
  const isLive = await isLiveTurn(run, fork, call, reading);
  fork.wasLastTurnLive = isLive;
  fork.hasGoneLive ||= isLive;
  return isLive;
}
