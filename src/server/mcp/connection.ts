import { randomUUID } from "node:crypto";
import { once } from "node:events";
import pLimit from "p-limit";
import { ToolEffects } from "../../dialects/mcp/effects.js";
import { executionOf, notificationsFor, responseFor } from "../../dialects/mcp/execution.js";
import { countedHeaders } from "../../dialects/mcp/http.js";
import { cancelledBy, isHandshake, type Message, type MessageId, pong } from "../../dialects/mcp/messages.js";
import {
  type Answered,
  asksForRoots,
  countedAnswers,
  isPing,
  questionsIn,
} from "../../dialects/mcp/questions.js";
import { isSubscription } from "../../dialects/mcp/subscriptions.js";
import { callerIn } from "../../dialects/web/caller.js";
import type { ServerEnvironment, ToolDecision } from "../../replay/tools/tool-messages.js";
import { type Caller, type ClientCall, goLive } from "./live-call.js";
import type { LiveSession } from "./live-session.js";
import { ReplayedQuestions } from "./replayed-questions.js";
import { ReplayedStates } from "./replayed-states.js";

export interface ServerName {
  name: string;
  /** For a name that the user did not choose: differs between any two servers that are started differently. */
  fingerprint?: string;
  /** What counts of the query that the client added to its URL. */
  query?: Record<string, string>;
  host?: string;
  environment?: ServerEnvironment;
  arguments?: string[];
  /** The project's folder. */
  root: string;
}

/** What is learned of a server over many requests. */
export class ServerMemory {
  readonly effects = new ToolEffects();
  readonly states = new ReplayedStates();
}

/** A round ends with the response, or with answers that lead to the next round. A replayed subscription has neither. */
type Outcome = { response?: Message | Promise<Message>; isLive?: true } | { answers: Promise<Answered[]> };

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  return Promise.race([work, once(signal, "abort").then(() => Promise.reject(signal.reason))]);
}

/** For a call that is about to wait. A plain replay ends at once, and is spared the cost of watching. */
function cancelOnHangUp({ caller: { gone }, canceller }: ClientCall): void {
  if (gone?.aborted) canceller.abort();
  else gone?.addEventListener("abort", () => canceller.abort());
}

/** Stands in for an MCP server to one client, over any transport. Each request takes the path of a tool's execution. */
export class McpConnection {
  readonly #id = randomUUID();
  #handshake: Message | undefined;
  /** Takes and the real server see requests in the order in which the client sent them. */
  readonly #inOrder = pLimit(1);
  readonly #cancellers = new Map<MessageId | undefined, AbortController>();
  /** These cancel the calls that wait for the client, and would otherwise never end. */
  readonly #waitingForClient = new Set<AbortController>();
  /** The requests under way, and whether each has overlapped another. */
  readonly #isBeside = new Map<Message, boolean>();
  readonly #questions = new ReplayedQuestions();
  #isClosed = false;

  constructor(
    private readonly server: ServerName,
    private readonly live: LiveSession,
    private readonly memory = new ServerMemory(),
  ) {}

  /** Resolves once the message has its reply. A miss or a failure is thrown, for the transport to report. */
  async receive(message: Message, caller: Caller): Promise<void> {
    if (message.kind === "response")
      return this.#questions.takeAnswer(message) ? undefined : this.live.tell(message, caller);
    if (message.kind === "notification") {
      this.#cancellers.get(cancelledBy(message))?.abort();
      return this.#inOrder(() => this.live.tell(message, caller));
    }
    // A client's ping depends on timing and says nothing of the server, so it is not recorded.
    if (isPing(message)) return caller.send(pong(message));

    const canceller = new AbortController();
    this.#cancellers.set(message.id, canceller);
    if (!isSubscription(message)) this.#isBeside.set(message, false);
    if (this.#isBeside.size > 1)
      for (const request of this.#isBeside.keys()) this.#isBeside.set(request, true);
    const beginRound = this.#beginRound.bind(this, message, caller);
    try {
      await this.#serve({ request: message, caller, canceller, replayed: [], beginRound });
    } catch (error) {
      if (!canceller.signal.aborted) throw error;
    } finally {
      this.#isBeside.delete(message);
      this.#waitingForClient.delete(canceller);
      if (this.#cancellers.get(message.id) === canceller) this.#cancellers.delete(message.id);
    }
  }

  /** Lets the real server have what the client has sent, and then ends its session. */
  close(): Promise<void> {
    return this.#inOrder(() => {
      this.#isClosed = true;
      for (const canceller of this.#waitingForClient) canceller.abort();
      return this.live.close();
    });
  }

  async #serve(call: ClientCall): Promise<void> {
    const { request, caller, canceller } = call;
    if (isSubscription(request)) this.#waitingForClient.add(canceller);
    let outcome = await this.#inOrder(() => this.#startRound(call, []));
    while ("answers" in outcome) {
      this.#waitingForClient.add(canceller);
      if (this.#isClosed) canceller.abort();
      const answers = await unlessAborted(outcome.answers, canceller.signal);
      this.#waitingForClient.delete(canceller);
      call.replayed.push(...answers);
      outcome = await this.#inOrder(() => this.#startRound(call, answers));
    }
    const response = await outcome.response;
    if (!response) return;
    this.memory.effects.learn(request, response);
    this.memory.states.learn(request, response, !outcome.isLive);
    if (!canceller.signal.aborted) caller.send(response);
  }

  /** Ends when the next request may begin, which is before this one has its response or its answers. */
  async #startRound(call: ClientCall, answers: Answered[]): Promise<Outcome> {
    const { request, caller } = call;
    if (isHandshake(request)) this.#handshake = request;
    const decision = await call.beginRound(answers);
    if (decision.action === "run") {
      cancelOnHangUp(call);
      return { ...(await goLive(call, decision.ticket, this.live, this.memory.states)), isLive: true };
    }

    for (const notification of notificationsFor(request, decision)) caller.send(notification);
    const questions = questionsIn(decision);
    if (questions.length > 0) {
      cancelOnHangUp(call);
      this.live.expectsRoots ||= questions.some(asksForRoots);
      return {
        answers: Promise.all(questions.map((question) => this.#questions.ask(question, caller.send))),
      };
    }
    this.live.skipped(request);
    return { response: responseFor(request, decision) };
  }

  #beginRound(request: Message, caller: Caller, answers: Answered[]): Promise<ToolDecision> {
    const { backend, secrets, tag, headers } = caller;
    const { name, query, root, fingerprint, host, environment } = this.server;
    const execution = executionOf(name, request, this.#handshake, {
      headers: countedHeaders(headers),
      query,
      ...(answers.length > 0 && countedAnswers(answers, root)),
    });
    const isRounded = request.isRounded || answers.some(({ answer }) => answer.isRounded);
    const givesRoots = answers.some(({ question }) => asksForRoots(question));
    return backend.begin({
      ...execution,
      fingerprint,
      server: {
        host,
        environment,
        arguments: this.server.arguments,
        caller: callerIn(Object.entries(headers ?? {}), execution.remote.context.inputResponses),
        effect: givesRoots ? "writes" : this.memory.effects.of(request),
        laterRound: answers.length > 0 ? { isBeside: this.#isBeside.get(request) ?? false } : undefined,
      },
      secrets,
      tag,
      caller: this.#id,
      problem: isRounded ? tooLarge(execution.name, name) : undefined,
    });
  }
}

const tooLarge = (call: string, server: string): string =>
  `${call} of MCP server ${server} cannot be recorded: its parameters hold an integer too large for JavaScript, so another could pass for it. ` +
  "Run it with --tool-mode off, or reach this server without respool.";
