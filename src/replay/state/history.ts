import { rewriteJson, rewriteResponse } from "../../matching/rewrite.js";
import { isEventStream, type RecordedResponse } from "../../protocol/exchange.js";
import { foldReply } from "../../protocol/fold.js";
import { inputItems, isPending } from "../../protocol/items.js";
import { asObject, asObjects, asString, type JsonObject } from "../../protocol/json.js";
import {
  bodyOf,
  conversationOf,
  conversationRoute,
  createsResponse,
  isItemReference,
  responseRoute,
} from "../../protocol/routes.js";
import { eventsOf } from "../../protocol/sse.js";
import type { Run } from "../run.js";
import type { Located } from "./id-index.js";
import { type HeldItem, holdItems } from "./item-shapes.js";
import { changesConversation, createsConversation } from "./server-state.js";

export interface StoredResponse {
  /** The call that created it. Absent when only a read of it was recorded. */
  creation?: Located;
  /** The recorded reply that shows its final state, or else its latest. */
  latest: RecordedResponse;
  object: JsonObject;
  /** The longest stream of it that was recorded. */
  stream?: RecordedResponse;
  deleted: boolean;
}

/** A reply's items. Encrypted reasoning differs from event to event, and clients send back what `done` had. */
function outputOf(response: RecordedResponse): JsonObject[] {
  const events = isEventStream(response) ? eventsOf(response.body) : [];
  const done = events
    .filter(({ type }) => type === "response.output_item.done")
    .map(({ item }) => asObject(item));
  return asObjects(foldReply(response)?.output).map(
    (item) => (item.encrypted_content && done.find((other) => other?.id === item.id)) || item,
  );
}

/** OpenAI's store, as far as recordings can stand in for it, with today's values for variables. */
export class History {
  constructor(
    private readonly run: Run,
    private readonly values: "today" | "recorded" = "today",
  ) {}

  response(id: string): StoredResponse | undefined {
    const showsIt = ({ recording: { request, response } }: Located): boolean =>
      request.method !== "DELETE" && foldReply(response)?.id === id;
    const found = this.#find(id, (all) => all.some(showsIt));
    const states = found?.filter(showsIt) ?? [];
    const final =
      states.findLast(({ recording }) => !isPending(foldReply(recording.response) ?? {})) ?? states.at(-1);
    if (!found || !final) return undefined;
    const creation = states.find(({ recording }) => createsResponse(recording.request));
    const streams = states.filter(({ recording }) => isEventStream(recording.response));
    const [stream] = streams.sort(
      (a, b) => b.recording.response.body.length - a.recording.response.body.length,
    );
    const latest = this.#reply(final);
    return {
      creation,
      latest,
      object: foldReply(latest) ?? {},
      stream: stream && this.#reply(stream),
      deleted: this.#isDeleted(id, found, creation),
    };
  }

  /** What a response was given, its ancestors' input and output first. With `andOutput`, what it gave as well. */
  chain(id: string, andOutput: boolean): HeldItem[] | undefined {
    const turns: HeldItem[][] = [];
    const seen = new Set<string>();
    for (let at: string | undefined = id; at !== undefined; ) {
      const stored: StoredResponse | undefined = seen.has(at) ? undefined : this.response(at);
      if (!stored?.creation) return undefined;
      seen.add(at);
      const { request } = stored.creation.recording;
      const withOutput = at !== id || andOutput;
      // Such a turn also drew on its conversation, as that stood on the day.
      if (withOutput && (isPending(stored.object) || conversationOf(request) !== undefined)) return undefined;
      turns.push([
        ...this.#input(stored.creation, at),
        ...(withOutput ? holdItems(outputOf(stored.latest), `${at}/output`) : []),
      ]);
      at = asString(bodyOf(request).previous_response_id);
    }
    return turns.reverse().flat();
  }

  conversation(id: string): { items: HeldItem[]; deleted: boolean } | undefined {
    const state = this.run.state.conversations.get(id);
    const { session } = this.run;
    const own = (state?.steps ?? []).map(({ file }) => ({ session, file, recording: session.read(file) }));
    if (!own.every((step): step is Located => step.recording?.kind === "http")) return undefined;
    if (state?.created) return { items: this.#apply(own), deleted: this.run.state.deleted.has(id) };

    const isCreation = ({ recording }: Located): boolean => createsConversation(recording.request);
    const found = this.#find(id, (all) => all.some(isCreation));
    const creation = found?.find(isCreation);
    if (!found || !creation) return undefined;
    const obsolete = new Set(creation.session.readManifest()?.obsolete);
    const isRetraced = own.length > 0 && creation.session.folder === session.folder;
    const turns = isRetraced
      ? []
      : found.filter(
          (step) =>
            step !== creation && !obsolete.has(step.file) && changesConversation(step.recording.request),
        );
    return {
      items: this.#apply([creation, ...turns, ...own]),
      deleted: this.#isDeleted(id, found, creation),
    };
  }

  /** Whether a chain's turns, as the upstream has them, name values that today's have replaced. */
  predatesTodaysValues(id: string): boolean {
    const recorded = JSON.stringify(new History(this.run, "recorded").chain(id, true));
    return recorded !== JSON.stringify(this.chain(id, true));
  }

  /** The item that a reference points at, or the reference itself when no recording holds it. */
  resolve(item: JsonObject): JsonObject {
    const id = isItemReference(item) ? asString(item.id) : undefined;
    if (id === undefined) return item;
    for (const located of this.#find(id, () => true)?.reverse() ?? []) {
      const reply = this.#reply(located);
      const target = [...outputOf(reply), ...asObjects(foldReply(reply)?.data)].find(
        (other) => other.id === id,
      );
      if (target) return target;
    }
    return item;
  }

  #apply(steps: Located[]): HeldItem[] {
    let items: HeldItem[] = [];
    for (const step of steps) {
      const { request } = step.recording;
      const reply = foldReply(step.recording.response) ?? {};
      const origin = asString(reply.id) ?? step.file;
      if (request.method === "DELETE") {
        items = items.filter(({ id }) => id !== conversationRoute(request.path)?.itemId);
        continue;
      }
      // Added items keep the ids that OpenAI answered with.
      const answered = asObjects(reply.data);
      items.push(
        ...this.#input(step, origin).map(({ id, item }, index) => ({
          id: asString(answered[index]?.id) ?? id,
          item,
        })),
      );
      if (!createsResponse(request)) continue;
      const final = (isPending(reply) && this.response(origin)?.latest) || this.#reply(step);
      items.push(...holdItems(outputOf(final), `${origin}/output`));
    }
    return items;
  }

  #input({ recording }: Located, origin: string): HeldItem[] {
    const body = bodyOf(recording.request);
    const todaysValues = this.#todaysValues(recording);
    const items = inputItems(body.input ?? body.items);
    return holdItems(
      (todaysValues ? rewriteJson(items, todaysValues) : items).map((item) => this.resolve(item)),
      origin,
    );
  }

  #reply({ recording }: Located): RecordedResponse {
    const todaysValues = this.#todaysValues(recording);
    return todaysValues ? rewriteResponse(recording.response, todaysValues) : recording.response;
  }

  #todaysValues({ kind, aliases }: Located["recording"]) {
    return this.values === "today"
      ? this.run.rebinding.forReplay({ kind, aliases }, undefined, true)
      : undefined;
  }

  /** A run that made the thing itself sees it until it gets to the deletion. */
  #isDeleted(id: string, found: Located[], creation: Located | undefined): boolean {
    if (this.run.state.deleted.has(id)) return true;
    const isDeletion = ({ recording: { request } }: Located): boolean =>
      request.method === "DELETE" &&
      (responseRoute(request.path) !== undefined || !conversationRoute(request.path)?.items);
    if (!found.some(isDeletion)) return false;
    return !(
      creation?.session.folder === this.run.session.folder &&
      this.run.takes.usedFiles().includes(creation.file)
    );
  }

  #find(id: string, accept: (found: Located[]) => boolean): Located[] | undefined {
    const { session, engine, consulted, state } = this.run;
    const found = engine.index.find(id, session, accept);
    // What this run reads without having replayed it must not be pruned as unused.
    const [first] = found ?? [];
    if (first?.session.folder === session.folder && !state.conversations.has(id)) consulted.add(first.file);
    return found;
  }
}
