// A scripted OpenAI that keeps responses and conversations, and refuses what the real one refuses.
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { eventsFor, frameOf, newId, responseFor, says } from "../replies.ts";
import { sendFrames, sendJson, startUpstream } from "../upstream.ts";

class Refusal extends Error {
  constructor(status, message, param = null, code = null) {
    super(message);
    this.status = status;
    this.error = { message, type: "invalid_request_error", param, code };
  }
}

const notFound = (kind, id, param) => new Refusal(404, `${kind} with id '${id}' not found.`, param);

/** One line for each item: a message's text, a call's name, a tool's output, or else the type. */
export const textsOf = (items) =>
  items.map(({ content, name, output, type }) =>
    typeof content === "string" ? content : (content?.[0]?.text ?? name ?? output ?? type),
  );

/** The default model tells all that it was given, so an answer shows which history it came from. */
const recount = ({ context }) => `[${textsOf(context).join(" | ")}]`;

function listOf(items, query) {
  const ordered = query.get("order") === "asc" ? items : items.toReversed();
  const start = ordered.findIndex(({ id }) => id === query.get("after")) + 1;
  const data = ordered.slice(start, start + Number(query.get("limit") ?? 20));
  const has_more = start + data.length < ordered.length;
  return { object: "list", data, first_id: data[0]?.id ?? null, has_more, last_id: data.at(-1)?.id ?? null };
}

class Account {
  responses = new Map();
  conversations = new Map();
  items = new Map();
  /** Each reasoning item's blob, which outlives the store. */
  blobs = new Map();

  constructor(model) {
    this.model = model;
  }

  conversation(id, param) {
    if (!this.conversations.has(id)) throw notFound("Conversation", id, param);
    return this.conversations.get(id);
  }

  accept(input = []) {
    return (typeof input === "string" ? [{ role: "user", content: input }] : input).map((item) => {
      if (item.encrypted_content && this.blobs.get(item.id) !== item.encrypted_content) {
        const message = `The encrypted content for item ${item.id} could not be verified.`;
        throw new Refusal(400, message, null, "invalid_encrypted_content");
      }
      if (item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content)) {
        if (!this.items.has(item.id)) throw notFound("Item", item.id, "input");
        return this.items.get(item.id);
      }
      if (!item.role) return { id: newId("fc"), ...item };
      const type = item.role === "assistant" ? "output_text" : "input_text";
      const content = typeof item.content === "string" ? [{ type, text: item.content }] : item.content;
      return { id: newId("msg"), type: "message", status: "completed", ...item, content };
    });
  }

  /** `remembered` is a socket's memory of its own responses, stored or not. */
  create(body, remembered) {
    const previousId = body.previous_response_id;
    const previous = this.responses.get(previousId) ?? remembered?.get(previousId);
    if (previousId && !previous) {
      const message = `Previous response with id '${previousId}' not found.`;
      throw new Refusal(400, message, "previous_response_id", "previous_response_not_found");
    }
    const held = body.conversation && this.conversation(body.conversation.id ?? body.conversation);
    const input = this.accept(body.input);
    const context = [...(previous ? [...previous.context, ...previous.final.output] : held || []), ...input];
    const answer = body.generate === false ? [] : this.model({ body, context });
    const output = [answer].flat().map((item) => (typeof item === "string" ? says(item) : item));
    for (const { id, encrypted_content } of output) this.blobs.set(id, encrypted_content);
    const isEncrypted = body.include?.includes("reasoning.encrypted_content");
    const shown = output.map(({ encrypted_content, ...item }) =>
      isEncrypted && encrypted_content ? { ...item, encrypted_content } : item,
    );
    const final = { ...responseFor(body, shown), background: body.background ?? false };
    const waits = body.background && !body.stream ? ["queued", "queued", "in_progress"] : [];
    const stored = { final, context, waits };
    held?.push(...input, ...shown);
    remembered?.set(final.id, stored);
    if (body.store === false && !body.background) return stored;
    this.responses.set(final.id, stored);
    for (const item of shown) this.items.set(item.id, item);
    return stored;
  }

  onResponses({ method, body, query }, id, action) {
    const stored = id ? this.responses.get(id) : this.create(body);
    if (!stored) throw notFound("Response", id);
    if (method === "DELETE") return { id, object: "response", deleted: this.responses.delete(id) };
    if (action === "input_items") return listOf(stored.context, query);
    const unfinished = (status) => ({ ...stored.final, status, output: [], usage: null });
    if (action === "cancel") Object.assign(stored, { final: unfinished("cancelled"), waits: [] });
    if (body.stream || query.get("stream") === "true")
      return eventsFor(stored.final).slice(Number(query.get("starting_after") ?? -1) + 1);
    return stored.waits.length ? unfinished(stored.waits.shift()) : stored.final;
  }

  onConversations({ method, body, query }, id, action, itemId) {
    const conversation = { id: id ?? newId("conv"), object: "conversation", metadata: body.metadata ?? {} };
    if (!id) this.conversations.set(conversation.id, this.accept(body.items));
    const held = this.conversation(conversation.id);
    if (!action && method === "DELETE")
      return { id, object: "conversation.deleted", deleted: this.conversations.delete(id) };
    if (!action) return conversation;
    if (itemId) {
      const position = held.findIndex((item) => item.id === itemId);
      if (position === -1) throw notFound("Item", itemId);
      return method === "DELETE" ? held.splice(position, 1) && conversation : held[position];
    }
    if (method === "GET") return listOf(held, query);
    const added = this.accept(body.items);
    held.push(...added);
    return listOf(added, new URLSearchParams("order=asc&limit=100"));
  }
}

/**
 * `model` gets `{body, context}` and returns text or output items.
 * `requests` lists the HTTP calls, and `sockets` each WebSocket's `{headers, messages}`.
 */
export async function statefulUpstream(model = recount) {
  const account = new Account(model);
  const started = await startUpstream((call) => {
    const { pathname, searchParams: query } = new URL(call.url, "http://upstream");
    const [, , kind, ...rest] = pathname.split("/");
    try {
      const reply = account[kind === "responses" ? "onResponses" : "onConversations"](
        { ...call, query },
        ...rest,
      );
      if (Array.isArray(reply)) sendFrames(call.response, reply.map(frameOf));
      else sendJson(call.response, reply);
    } catch ({ status = 500, error }) {
      sendJson(call.response, { error }, status);
    }
  });

  const sockets = [];
  const server = new WebSocketServer({ server: started.server });
  server.on("connection", (socket, { headers }) => {
    const messages = [];
    const remembered = new Map();
    sockets.push({ socket, headers, messages });
    socket.on("message", (data) => {
      const { type, stream_id, ...body } = JSON.parse(data);
      messages.push({ type, stream_id, ...body });
      const send = (event) => socket.send(JSON.stringify({ ...event, stream_id }));
      try {
        if (type === "response.create") eventsFor(account.create(body, remembered).final).forEach(send);
      } catch ({ status = 500, error }) {
        send({ type: "error", status, error });
      }
    });
  });

  const close = () => {
    for (const socket of server.clients) socket.terminate();
    return started.close();
  };
  onTestFinished(close);
  /** Thirty days pass. */
  const expire = () => {
    for (const store of [account.responses, account.conversations, account.items]) store.clear();
  };
  return { url: started.url, requests: started.requests, sockets, close, expire };
}
