// One request that goes to the real MCP server, and is then recorded round by round.

import type { ToolBackend } from "../../client/host.js";
import { resultOf } from "../../dialects/mcp/execution.js";
import { cancelledBy, type Message } from "../../dialects/mcp/messages.js";
import type { Answered } from "../../dialects/mcp/questions.js";
import { isAcknowledgement } from "../../dialects/mcp/subscriptions.js";
import type { ToolDecision } from "../../replay/tools/tool-messages.js";
import { CallLog } from "./call-log.js";
import type { LiveSession, Sender } from "./live-session.js";
import type { ReplayedStates } from "./replayed-states.js";

/** The client's side of one message. */
export interface Caller extends Sender {
  /** The run that the message belongs to. */
  backend: ToolBackend;
  tag?: string;
  /** The values that say who is calling, to be kept out of files. */
  secrets: string[];
  send(message: Message): void;
}

/** A client's request, from its arrival to its response. */
export interface ClientCall {
  request: Message;
  caller: Caller;
  canceller: AbortController;
  /** The recorded questions that the client has answered so far. */
  replayed: Answered[];
  /** Begins the round that follows these answers. */
  beginRound(answers: Answered[]): Promise<ToolDecision>;
}

/** The rounds are stored only once the call has ended, so that one which is cut or cancelled leaves nothing. */
async function store(call: ClientCall, firstTicket: string, log: CallLog, response?: Message): Promise<void> {
  let ticket = firstTicket;
  for (const { notifications, answered } of log.rounds()) {
    const questions = answered.map(({ question }) => question);
    const isLast = questions.length === 0;
    await call.caller.backend.end({
      ticket,
      ...resultOf(isLast ? response : undefined, notifications, questions),
    });
    const next = isLast ? undefined : await call.beginRound(answered);
    if (next?.action !== "run") return;
    ticket = next.ticket;
  }
}

/** Resolves once the request is on its way, which is before it has its response. */
export async function goLive(
  call: ClientCall,
  ticket: string,
  live: LiveSession,
  states: ReplayedStates,
): Promise<{ response: Promise<Message> }> {
  const { caller } = call;
  const cancelled = call.canceller.signal;
  const log = new CallLog(call.replayed);
  let acknowledged: Promise<void> | undefined;
  const storeNothing = async (error: unknown): Promise<never> => {
    // The run may be over by now, and the first error is the one to tell.
    await (acknowledged ?? caller.backend.end({ ticket, cancelled: true }).catch(() => undefined));
    throw error;
  };
  const prepare = async (): Promise<Message> => {
    await live.catchUp(caller);
    const renewed = await states.renew(call.request, (request) => live.ask({ request, sender: caller }));
    cancelled.throwIfAborted();
    return renewed;
  };
  const request = await prepare().catch(storeNothing);
  const storeWith = async (response: Message): Promise<Message> => {
    await (acknowledged ?? store(call, ticket, log, response));
    return response;
  };
  if (request.kind === "response") return { response: storeWith(request) };

  const giveUp = (reason: unknown = cancelled.reason): void => live.giveUp(request.id, reason);
  const onMessage = (message: Message): void => {
    const isKept = message.kind === "notification" && cancelledBy(message) === undefined;
    if (isKept && !acknowledged) log.notified(message);
    // A subscription has no end to wait for. The client gets its acknowledgement once that is on disk.
    if (isAcknowledgement(message)) acknowledged ??= store(call, ticket, log);
    if (acknowledged) acknowledged.then(() => caller.send(message), giveUp);
    else caller.send(message);
  };
  const onCancel = (): void => giveUp();
  cancelled.addEventListener("abort", onCancel);
  const asked = live.ask({ request, sender: caller, log, onMessage });
  return {
    response: asked
      .finally(() => cancelled.removeEventListener("abort", onCancel))
      .then(storeWith, storeNothing),
  };
}
