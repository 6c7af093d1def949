import type { IncomingHttpHeaders } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { RespoolError } from "../../core/errors.js";
import { asObject } from "../../core/json/values.js";
import {
  cancelledBy,
  isProgress,
  type Message,
  type MessageId,
  reportsOn,
  setsUpSession,
} from "../../dialects/mcp/messages.js";
import { asksForRoots } from "../../dialects/mcp/questions.js";
import { isSubscription, subscriptionOf } from "../../dialects/mcp/subscriptions.js";
import type { CallLog } from "./call-log.js";
import { LiveQuestions } from "./live-questions.js";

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
  /** Gets the questions that may be this request's, once they have their answers. */
  log?: CallLog;
}

interface Waiting extends LiveRequest {
  resolve(response: Message): void;
  reject(error: unknown): void;
}

const ROOTS_WAIT_MS = 500;

function mayBelongTo(request: Message, message: Message, during: MessageId | undefined): boolean {
  if (during !== undefined) return request.id === during;
  if (isProgress(message)) return reportsOn(message, request);
  const subscription = subscriptionOf(message);
  return subscription === undefined ? !isSubscription(request) : request.id === subscription;
}

/** The session with the real server, which begins when the first request goes live. */
export class LiveSession {
  readonly #link: Link;
  readonly #waiting = new Map<MessageId | undefined, Waiting>();
  /** What set the client's session up while the server was left out. */
  readonly #unsent: Message[] = [];
  readonly #questions = new LiveQuestions();
  #isOpen = false;
  #onRootsGiven: (() => void) | undefined;
  /** The recordings show that the server asks for the client's roots. */
  expectsRoots = false;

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
    if (mustWait) return this.skipped(message);
    const question = message.kind === "response" ? this.#questions.answered(message) : undefined;
    await this.#link.send(message, sender);
    if (question && asksForRoots(question)) this.#onRootsGiven?.();
  }

  /** Brings the server to where the client believes it is. */
  async catchUp(sender: Sender): Promise<void> {
    const mayAskForRoots = this.expectsRoots && !this.#isOpen;
    const rootsGiven = new Promise<void>((resolve) => {
      this.#onRootsGiven = resolve;
    });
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
    // Many servers ask as soon as they start, and would refuse a call that came before the answer.
    if (mayAskForRoots) await Promise.race([rootsGiven, sleep(ROOTS_WAIT_MS)]);
  }

  ask(live: LiveRequest): Promise<Message> {
    const { request, sender } = live;
    this.#isOpen = true;
    if (live.log && !isSubscription(request)) this.#questions.begin(live.log);
    return new Promise((resolve, reject) => {
      this.#waiting.set(request.id, { ...live, resolve, reject });
      this.#link.send(request, sender).catch((error: unknown) => this.giveUp(request.id, error));
    });
  }

  giveUp(id: MessageId | undefined, error: unknown): void {
    this.#end(id)?.reject(error);
  }

  #end(id: MessageId | undefined): Waiting | undefined {
    const waiting = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (waiting?.log) this.#questions.end(waiting.log);
    return waiting;
  }

  async close(): Promise<void> {
    if (this.#isOpen) await this.#link.close();
  }

  #route(message: Message, during: MessageId | undefined): void {
    if (message.kind === "response") {
      this.#end(message.id)?.resolve(message);
      return;
    }
    const candidates = [...this.#waiting.values()].filter(({ request }) =>
      mayBelongTo(request, message, during),
    );
    // Where the server does not say, a message goes with the latest request, and so replays once.
    const latest = candidates.at(-1);
    const withdrawn = cancelledBy(message);
    if (withdrawn !== undefined) this.#questions.withdrawn(withdrawn);
    const logs = candidates.flatMap(({ log }) => log ?? []);
    const answer = message.kind === "request" && this.#questions.asked(message, logs);
    if (answer && latest)
      this.#link.send(answer, latest.sender).catch((error: unknown) => this.giveUp(latest.request.id, error));
    else (latest?.onMessage ?? this.onIdleMessage)(message);
  }
}
