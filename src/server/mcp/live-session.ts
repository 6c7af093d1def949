import type { IncomingHttpHeaders } from "node:http";
import { RespoolError } from "../../core/errors.js";
import { asObject } from "../../core/json/values.js";
import {
  asksForInput,
  isProgress,
  type Message,
  type MessageId,
  reportsOn,
  setsUpSession,
} from "../../dialects/mcp/messages.js";

/** Who sent a message, as far as the real server has to know. */
export interface Sender {
  headers?: IncomingHttpHeaders;
  /** Aborts when the client hangs up. */
  gone?: AbortSignal;
}

/** The way to a real MCP server. It starts or reaches the server with the first message. */
export interface Link {
  /** It may last until the reply has ended, and rejects when there will be none. */
  send(message: Message, sender: Sender): Promise<void>;
  close(): Promise<void>;
}

export interface LinkListener {
  /** `during` is the request that it belongs to, where the transport says so. */
  message(message: Message, during?: MessageId): void;
  /** No request that is waiting will get its response. */
  lost(error: unknown): void;
}

export interface LiveRequest {
  request: Message;
  sender: Sender;
  /** Gets what the server sends before its response. */
  onMessage?(message: Message): void;
  /** The server asked the client for input, maybe for this request. */
  onAsked?(method: string): void;
}

interface Waiting extends LiveRequest {
  resolve(response: Message): void;
  reject(error: unknown): void;
}

/** The session with the real server, which begins when the first request goes live. */
export class LiveSession {
  readonly #link: Link;
  readonly #waiting = new Map<MessageId | undefined, Waiting>();
  /** What set the client's session up while the server was left out. */
  readonly #unsent: Message[] = [];
  #isOpen = false;

  constructor(
    openLink: (listener: LinkListener) => Link,
    /** Gets what the server sends outside any request. */
    private readonly onIdleMessage: (message: Message) => void,
  ) {
    this.#link = openLink({
      message: (message, during) => this.#route(message, during),
      lost: (error) => {
        for (const id of this.#waiting.keys()) this.giveUp(id, error);
      },
    });
  }

  /** For a message that the server did not get. */
  skipped(message: Message): void {
    if (setsUpSession(message)) this.#unsent.push(message);
  }

  /** Passes on a message that has no response. That alone is no reason to start the server. */
  async tell(message: Message, sender: Sender): Promise<void> {
    const mustWait = !this.#isOpen || (this.#unsent.length > 0 && setsUpSession(message));
    if (mustWait) this.skipped(message);
    else await this.#link.send(message, sender);
  }

  /** Brings the server to where the client believes it is. */
  async catchUp(sender: Sender): Promise<void> {
    for (let request = this.#unsent[0]; request; request = this.#unsent[0]) {
      const response = await (request.kind === "request"
        ? this.ask({ request, sender })
        : this.#link.send(request, sender));
      const error = asObject(response?.body.error);
      if (error) {
        throw new RespoolError(
          "upstream_unreachable",
          `The MCP server now refuses ${request.method}, which was replayed: ${error.message}. Record again with --tool-mode record.`,
          502,
        );
      }
      this.#unsent.shift();
    }
  }

  ask(live: LiveRequest): Promise<Message> {
    const { request, sender } = live;
    this.#isOpen = true;
    return new Promise((resolve, reject) => {
      this.#waiting.set(request.id, { ...live, resolve, reject });
      this.#link.send(request, sender).catch((error: unknown) => this.giveUp(request.id, error));
    });
  }

  giveUp(id: MessageId | undefined, error: unknown): void {
    this.#waiting.get(id)?.reject(error);
    this.#waiting.delete(id);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  #route(message: Message, during: MessageId | undefined): void {
    if (message.kind === "response") {
      this.#waiting.get(message.id)?.resolve(message);
      this.#waiting.delete(message.id);
      return;
    }
    const candidates = [...this.#waiting.values()].filter(({ request }) =>
      isProgress(message) ? reportsOn(message, request) : during === undefined || request.id === during,
    );
    if (asksForInput(message)) for (const { onAsked } of candidates) onAsked?.(message.method);
    // Where the server does not say, a message goes with the latest request, and so replays once.
    (candidates.at(-1)?.onMessage ?? this.onIdleMessage)(message);
  }
}
