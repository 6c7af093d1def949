// The upstream forgets an interaction after a while, and has never seen a stubbed one. A live call that carries on from
// such a turn is sent with the earlier turns written out.
import type { RepeatedRequest } from "../../core/dialect.js";
import {
  bodyOf,
  type LiveReply,
  type RecordedRequest,
  type RecordedResponse,
  routeLabel,
} from "../../core/http/exchange.js";
import { asObjects, asString, type JsonObject, omit } from "../../core/json/values.js";
import { isStubId } from "../../core/reply-writer.js";
import { isUnfinished } from "../../core/turn.js";
import type { RunView, ServerState } from "../server-state.js";
import { withModel } from "../styles.js";
import { creates, idInPath, previousOf } from "./routes.js";
import { inputSteps } from "./steps.js";
import { foldInteraction } from "./stream.js";
import { outputSteps } from "./turn.js";

/** How the upstream turns down an id that has expired, or is another project's. */
const REFUSALS = [400, 403, 404];

export function askAgain(request: RecordedRequest, model: string | undefined): RepeatedRequest | undefined {
  const body = bodyOf(request);
  // An agent works for minutes, and has no model to swap.
  if (!creates(request) || body.agent) return undefined;
  return {
    request: withModel(request, model, { ...omit(body, ["background", "webhook_config"]), store: false }),
    usesRemoteTools:
      Boolean(body.environment) || asObjects(body.tools).some(({ type }) => type === "mcp_server"),
  };
}

async function discard({ body }: LiveReply): Promise<void> {
  for await (const _chunk of body);
}

interface Earlier {
  request: RecordedRequest;
  reply: JsonObject;
  isLive: boolean;
}

export function interactionHistory(run: RunView): ServerState {
  const turns = new Map<string, Earlier>();

  function remember(request: RecordedRequest, response: RecordedResponse, isLive: boolean): void {
    const reply = (response.status < 400 && foldInteraction(response)) || {};
    const id = idInPath(request) ?? asString(reply.id) ?? "";
    const known = turns.get(id);
    // A live run cannot carry on from a deleted or unstored turn either, so resending it would hide a bug in the app.
    if (request.method === "DELETE" || bodyOf(request).store === false) turns.delete(id);
    else if (creates(request) && id) turns.set(id, { request, reply, isLive });
    else if (known && isUnfinished(known.reply.status) && reply.status) known.reply = reply;
  }

  /** Returns nothing unless this run has seen every earlier turn to its end. */
  function withEarlierTurns(request: RecordedRequest): JsonObject | undefined {
    const body = bodyOf(request);
    const input = inputSteps(body.input);
    const seen = new Set<string>();
    for (let id = previousOf(request); id; ) {
      const turn = turns.get(id);
      if (!turn || seen.has(id) || isUnfinished(turn.reply.status)) return undefined;
      seen.add(id);
      input.unshift(...inputSteps(bodyOf(turn.request).input), ...outputSteps(turn.reply));
      id = previousOf(turn.request);
    }
    return { ...omit(body, ["previous_interaction_id"]), input };
  }

  return {
    note: ({ request, response, how }) => remember(request, response(), how !== "replayed"),
    noteStubbed: ({ request, response }) => remember(request, response, false),
    async forward(request, send) {
      const previous = previousOf(request);
      const mayResend = run.mayResend && previous && turns.get(previous)?.isLive === false;
      const whole = mayResend && withEarlierTurns(request);
      if (!whole) return { live: await send() };
      // The upstream's copy holds the recorded values of variables, and not today's.
      const live = isStubId(previous) || run.hasNewValues() ? undefined : await send();
      if (live && !REFUSALS.includes(live.status)) return { live };
      if (live) await discard(live);
      run.log(
        `${routeLabel(request)} was sent with its earlier turns written out, since the upstream lacks them.`,
      );
      return { live: await send(whole), resent: true };
    },
    withHistory({ request }) {
      const body = previousOf(request) ? withEarlierTurns(request) : request.body;
      return body ? (model) => askAgain({ ...request, body }, model) : undefined;
    },
  };
}
