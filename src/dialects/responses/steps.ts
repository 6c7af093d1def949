import { groupBy } from "../../core/collections.js";
import { bodyOf } from "../../core/http/exchange.js";
import { asObjects, asString, type Json, type JsonObject } from "../../core/json/values.js";
import type { Entry, HttpEntry, HttpRecording } from "../../core/recording.js";
import { type SessionSteps, type Step, timedSteps } from "../../core/turn.js";
import { readItems } from "../items/read.js";
import { foldResponse, unreadableReply } from "../openai/replies.js";
import { COMPACT, CONVERSATIONS, conversationRoute, isPending, RESPONSES, responseRoute } from "./routes.js";
import { readResponsesTurn, retrievedStep } from "./turn.js";

/** A poll, a resumed stream, a cancellation or a listing. It shows a thing that another call made. */
interface Read {
  entry: HttpEntry;
  reply: JsonObject;
  /** The response that it is about. A listing of a conversation has none. */
  id?: string;
  action?: string;
}

function asRead(entry: HttpEntry): Read[] {
  const { request, response } = entry.recording;
  const route = responseRoute(request.path);
  if (response.status >= 400 || request.method === "DELETE") return [];
  if (!route && !conversationRoute(request.path)?.items) return [];
  return [{ entry, reply: foldResponse(response) ?? {}, ...route }];
}

/** Of the reads of one response, the first that shows how it ended, or else the latest. */
function finalState(reads: Read[] = []): Read | undefined {
  const states = reads.filter(({ id, reply }) => id && reply.id === id);
  return states.find(({ reply }) => !isPending(reply)) ?? states.at(-1);
}

const isAscending = ({ entry }: Read): boolean =>
  new URLSearchParams(entry.recording.request.query).get("order") === "asc";

/** The input of one response, oldest first, where it was listed. */
function listedInput(reads: Read[]): JsonObject[] | undefined {
  const [first, ...others] = reads.filter(({ action }) => action === "input_items");
  if (!first) return undefined;
  const pages = [first, ...others.filter((page) => isAscending(page) === isAscending(first))];
  const listed = pages.flatMap(({ reply }) => asObjects(reply.data));
  const items = [...new Map(listed.map((item) => [item.id ?? item, item])).values()];
  return isAscending(first) ? items : items.reverse();
}

function storingSteps({ request, response }: HttpRecording): Step[] {
  const opensConversation = request.path === CONVERSATIONS;
  if (response.status >= 400 || !(opensConversation || conversationRoute(request.path)?.items)) return [];
  const conversationId = conversationRoute(request.path)?.id ?? asString(foldResponse(response)?.id);
  const input = readItems(asObjects(bodyOf(request).items), "input");
  return [{ input, output: [], conversationId, opensConversation }];
}

function stepsOf(entry: HttpEntry, readsById: Map<Json | undefined, Read[]>): Step[] {
  const { request, response } = entry.recording;
  if (request.method !== "POST") return [];
  if (request.path !== RESPONSES && request.path !== COMPACT) return storingSteps(entry.recording);
  const reply = foldResponse(response) ?? unreadableReply(response);
  const final = (isPending(reply) && finalState(readsById.get(reply.id))) || { entry, reply };
  return timedSteps(readResponsesTurn(entry.recording, final.reply), entry, final.entry);
}

/** A background response is one turn, in the state that the last poll showed. So is one that was only retrieved. */
export function readResponsesSteps(entries: HttpEntry[]): SessionSteps {
  const reads = entries.flatMap(asRead);
  const readsById = groupBy(reads, ({ id }) => id);
  const steps = new Map<Entry, Step[]>(entries.map((entry) => [entry, stepsOf(entry, readsById)]));
  const created = new Set([...steps.values()].flat().map(({ turn }) => turn?.responseId));
  for (const [id, own] of readsById) {
    const final = !created.has(id) && finalState(own);
    if (!final) continue;
    const step = retrievedStep(final.reply, listedInput(own));
    steps.set(final.entry, [{ ...step, turn: { ...step.turn, entry: final.entry } }]);
  }
  const listed = reads.flatMap(({ reply }) => asObjects(reply.data));
  return { steps, listed: readItems(listed, "input") };
}
