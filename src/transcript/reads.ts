import { asObjects, asString, type JsonObject } from "../core/json.js";
import { foldReply } from "../dialects/fold.js";
import { isPending } from "../dialects/responses/items.js";
import { conversationRoute, responseRoute } from "../dialects/responses/routes.js";
import type { Entry } from "../store/entries.js";
import type { HttpRecording } from "../store/format.js";

export type HttpEntry = Entry & { recording: HttpRecording };

interface State {
  entry: HttpEntry;
  reply: JsonObject;
}

/** What polls, resumed streams, cancellations and listings show of the things that other calls made. */
export class Reads {
  readonly listedItems: JsonObject[] = [];
  readonly #states = new Map<string, State>();
  readonly #inputs = new Map<string, { newestFirst: boolean; items: Map<unknown, JsonObject> }>();

  constructor(entries: HttpEntry[]) {
    for (const entry of entries) {
      const { request, response } = entry.recording;
      const route = responseRoute(request.path);
      if (response.status >= 400 || request.method === "DELETE") continue;
      if (!route && !conversationRoute(request.path)?.items) continue;
      const reply = foldReply(response) ?? {};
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
    const listing = this.#inputs.get(id) ?? { newestFirst, items: new Map() };
    this.#inputs.set(id, listing);
    if (listing.newestFirst === newestFirst)
      for (const item of page) listing.items.set(item.id ?? item, item);
  }
}
