import { getOrInsert } from "../../core/collections.js";
import { bodyOf } from "../../core/http/exchange.js";
import { asObjects, asString, type JsonObject } from "../../core/json/values.js";
import type { Entry, HttpEntry, HttpRecording } from "../../core/recording.js";
import { type SessionSteps, type Step, timedSteps } from "../../core/turn.js";
import { readItems } from "../items/read.js";
import { foldResponse, unreadableReply } from "../openai/replies.js";
import { COMPACT, CONVERSATIONS, conversationRoute, isPending, RESPONSES, responseRoute } from "./routes.js";
import { readResponsesTurn, retrievedStep } from "./turn.js";

interface State {
  entry: HttpEntry;
  reply: JsonObject;
}

/** What polls, resumed streams, cancellations and listings show of the things that other calls made. */
class Reads {
  readonly listedItems: JsonObject[] = [];
  readonly #states = new Map<string, State>();
  readonly #inputs = new Map<string, { newestFirst: boolean; items: Map<unknown, JsonObject> }>();

  constructor(entries: HttpEntry[]) {
    for (const entry of entries) {
      const { request, response } = entry.recording;
      const route = responseRoute(request.path);
      if (response.status >= 400 || request.method === "DELETE") continue;
      if (!route && !conversationRoute(request.path)?.items) continue;
      const reply = foldResponse(response) ?? {};
      for (const item of asObjects(reply.data)) this.listedItems.push(item);
      if (route?.action === "input_items") this.#addPage(route.id, request.query, asObjects(reply.data));
      else if (
        route &&
        reply.id === route.id &&
        isPending(this.#states.get(route.id)?.reply ?? { status: "queued" })
      )
        this.#states.set(route.id, { entry, reply });
    }
  }

  /** How a response ended, as far as the session shows. */
  finalState(reply: JsonObject, entry: HttpEntry): State {
    return (isPending(reply) && this.#states.get(asString(reply.id) ?? "")) || { entry, reply };
  }

  /** The responses that were read here and made elsewhere, with their input, oldest first, where it was listed. */
  *retrieved(created: Set<string | undefined>): Generator<State & { input?: JsonObject[] }> {
    for (const [id, state] of this.#states) {
      if (created.has(id)) continue;
      const listing = this.#inputs.get(id);
      const items = listing && [...listing.items.values()];
      yield { ...state, input: listing?.newestFirst ? items?.reverse() : items };
    }
  }

  #addPage(id: string, query: string | undefined, page: JsonObject[]): void {
    const newestFirst = new URLSearchParams(query).get("order") !== "asc";
    const listing = getOrInsert(this.#inputs, id, () => ({ newestFirst, items: new Map() }));
    if (listing.newestFirst === newestFirst)
      for (const item of page) listing.items.set(item.id ?? item, item);
  }
}

function storingSteps({ request, response }: HttpRecording): Step[] {
  const opensConversation = request.path === CONVERSATIONS;
  if (response.status >= 400 || !(opensConversation || conversationRoute(request.path)?.items)) return [];
  const conversationId = conversationRoute(request.path)?.id ?? asString(foldResponse(response)?.id);
  const input = readItems(asObjects(bodyOf(request).items), "input");
  return [{ input, output: [], conversationId, opensConversation }];
}

function stepsOf(entry: HttpEntry, reads: Reads): Step[] {
  const { request, response } = entry.recording;
  if (request.method !== "POST") return [];
  if (request.path !== RESPONSES && request.path !== COMPACT) return storingSteps(entry.recording);
  const final = reads.finalState(foldResponse(response) ?? unreadableReply(response), entry);
  return timedSteps(readResponsesTurn(entry.recording, final.reply), entry, final.entry);
}

/** A background response is one turn, in the state that the last poll showed. So is one that was only retrieved. */
export function readResponsesSteps(entries: HttpEntry[]): SessionSteps {
  const reads = new Reads(entries);
  const steps = new Map<Entry, Step[]>(entries.map((entry) => [entry, stepsOf(entry, reads)]));
  const created = new Set([...steps.values()].flat().map(({ turn }) => turn?.responseId));
  for (const { entry, reply, input } of reads.retrieved(created)) {
    const step = retrievedStep(reply, input);
    steps.set(entry, [{ ...step, turn: { ...step.turn, entry } }]);
  }
  return { steps, listed: readItems(reads.listedItems, "input") };
}
