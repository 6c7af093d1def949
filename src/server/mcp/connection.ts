import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import type { ToolBackend } from "../../client/host.js";
import { ToolEffects } from "../../dialects/mcp/effects.js";
import { executionOf, notificationsFor, responseFor, resultOf } from "../../dialects/mcp/execution.js";
import { countedHeaders } from "../../dialects/mcp/http.js";
import {
  cancelledBy,
  isHandshake,
  type Message,
  type MessageId,
  routineReply,
} from "../../dialects/mcp/messages.js";
import { callerIn } from "../../dialects/web/caller.js";
import type { ServerEnvironment } from "../../replay/tools/tool-messages.js";
import type { LiveSession, Sender } from "./live-session.js";

/** The client's side of one message. */
export interface Caller extends Sender {
  /** The run that the message belongs to. */
  backend: ToolBackend;
  tag?: string;
  /** The values that say who is calling, to be kept out of files. */
  secrets: string[];
  send(message: Message): void;
}

export interface ServerName {
  name: string;
  /** For a name that the user did not choose: differs between any two servers that are started differently. */
  fingerprint?: string;
  /** What counts of the query that the client added to its URL. */
  query?: Record<string, string>;
  host?: string;
  environment?: ServerEnvironment;
  arguments?: string[];
}

const ROUNDED = "its parameters hold an integer too large for JavaScript, so another could pass for it";

/** Stands in for an MCP server to one client, over any transport. Each request takes the path of a tool's execution. */
export class McpConnection {
  readonly #id = randomUUID();
  #handshake: Message | undefined;
  /** Takes and the real server see requests in the order in which the client sent them. */
  readonly #inOrder = pLimit(1);
  readonly #cancellers = new Map<MessageId | undefined, AbortController>();

  constructor(
    private readonly server: ServerName,
    private readonly live: LiveSession,
    private readonly effects = new ToolEffects(),
  ) {}

  /** Resolves once the message has its reply. A miss or a failure is thrown, for the transport to report. */
  async receive(message: Message, caller: Caller): Promise<void> {
    if (message.kind === "response") return this.live.tell(message, caller);
    if (message.kind === "notification") {
      this.#cancellers.get(cancelledBy(message))?.abort();
      return this.#inOrder(() => this.live.tell(message, caller));
    }
    const routine = routineReply(message);
    if (routine) return caller.send(routine);

    const canceller = new AbortController();
    const cancelled = AbortSignal.any([canceller.signal, ...(caller.gone ? [caller.gone] : [])]);
    this.#cancellers.set(message.id, canceller);
    try {
      const { response } = await this.#inOrder(() => this.#begin(message, caller, cancelled));
      const answer = await response;
      this.effects.learn(message, answer);
      if (!cancelled.aborted) caller.send(answer);
    } catch (error) {
      if (!cancelled.aborted) throw error;
    } finally {
      if (this.#cancellers.get(message.id) === canceller) this.#cancellers.delete(message.id);
    }
  }

  /** Lets the real server have what the client has sent, and then ends its session. */
  close(): Promise<void> {
    return this.#inOrder(() => this.live.close());
  }

  /** Ends when the next request may begin, which is before a live one has its response. */
  async #begin(
    request: Message,
    caller: Caller,
    cancelled: AbortSignal,
  ): Promise<{ response: Message | Promise<Message> }> {
    const { backend, secrets, tag } = caller;
    if (isHandshake(request)) this.#handshake = request;
    const execution = executionOf(this.server.name, request, this.#handshake, {
      headers: countedHeaders(caller.headers),
      query: this.server.query,
    });
    const unrecordable = (reason: string): string =>
      `${execution.name} of MCP server ${this.server.name} cannot be recorded: ${reason}. ` +
      "Run it with --tool-mode off, or reach this server without respool.";
    const decision = await backend.begin({
      ...execution,
      fingerprint: this.server.fingerprint,
      server: {
        host: this.server.host,
        environment: this.server.environment,
        arguments: this.server.arguments,
        caller: callerIn(Object.entries(caller.headers ?? {})),
        effect: this.effects.of(request),
      },
      secrets,
      tag,
      caller: this.#id,
      problem: request.isRounded ? unrecordable(ROUNDED) : undefined,
    });
    if (decision.action === "replay") {
      this.live.skipped(request);
      for (const notification of notificationsFor(request, decision)) caller.send(notification);
      return { response: responseFor(request, decision) };
    }

    const { ticket } = decision;
    const storeNothing = async (error: unknown): Promise<never> => {
      // The run may be over by now, and the first error is the one to tell.
      await backend.end({ ticket, cancelled: true }).catch(() => undefined);
      throw error;
    };
    await this.live
      .catchUp(caller)
      .then(() => cancelled.throwIfAborted())
      .catch(storeNothing);

    const notifications: Message[] = [];
    let problem: string | undefined;
    const asked = this.live.ask({
      request,
      sender: caller,
      onMessage: (message) => {
        if (message.kind === "notification") notifications.push(message);
        caller.send(message);
      },
      onAsked: (method) => {
        problem = unrecordable(`the server sent the client a request (${method}), which cannot be replayed`);
      },
    });
    const giveUp = (): void => this.live.giveUp(request.id, cancelled.reason);
    cancelled.addEventListener("abort", giveUp);
    const store = async (response: Message): Promise<Message> => {
      await backend.end({ ticket, ...resultOf(response, notifications), problem });
      return response;
    };
    return {
      response: asked.finally(() => cancelled.removeEventListener("abort", giveUp)).then(store, storeNothing),
    };
  }
}
