import { bodyOf, type Exchange } from "../../core/http/exchange.js";
import { asObject, asObjects, asString, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { Setup, TurnReading, TurnStep } from "../../core/turn.js";
import { inputItems, readItems, textOf } from "../items/read.js";
import { foldResponse, readOtherCall, replyFacts, setupOf, unreadableReply } from "../openai/replies.js";
import { COMPACT, RESPONSES, responseRoute } from "./routes.js";

function instructionsOf(value: Json | undefined): string | undefined {
  if (!Array.isArray(value)) return asString(value);
  return asObjects(value)
    .map((message) => textOf(message.content))
    .join("\n\n");
}

const NOT_PARAMS = ["input", "instructions", "tools", "previous_response_id", "conversation"];

/** `reply` is the response in its final state. */
function responseStep(body: JsonObject, reply: JsonObject, httpStatus?: number): TurnStep {
  return {
    turn: {
      api: "responses",
      model: asString(reply.model) ?? asString(body.model),
      // With a stored `prompt`, only the reply says what these were.
      instructions: instructionsOf(body.instructions ?? reply.instructions),
      tools: asObjects(body.tools ?? reply.tools),
      params: omit(body, NOT_PARAMS),
      ...replyFacts(reply, httpStatus),
    },
    input: readItems(inputItems(body.input), "input"),
    output: readItems(asObjects(reply.output), "output"),
    previousId: asString(body.previous_response_id) || undefined,
    conversationId: asString(body.conversation) ?? asString(asObject(body.conversation)?.id),
  };
}

const NOT_REQUESTED = [
  ...["id", "object", "status", "error", "incomplete_details", "created_at", "completed_at"],
  ...["output", "output_text", "usage", "billing"],
];

/** A response repeats its request's settings, so it can stand in for the request. */
export function retrievedStep(response: JsonObject, input: JsonObject[] | undefined): TurnStep {
  const step = responseStep({ ...omit(response, NOT_REQUESTED), input }, response);
  // A listing of input items holds the ancestors' too.
  return input ? { ...step, previousId: undefined, opensConversation: true } : step;
}

/** `reply` may be the response as a later poll showed it. */
export function readResponsesTurn(exchange: Exchange, reply = foldResponse(exchange.response)): TurnReading {
  const { request, response } = exchange;
  if (request.method !== "POST" || (request.path !== RESPONSES && request.path !== COMPACT)) {
    const other = readOtherCall(exchange, reply);
    return reply && responseRoute(request.path) ? { ...other, setup: retrievedSetup(reply) } : other;
  }
  const step = responseStep(bodyOf(request), reply ?? unreadableReply(response), response.status);
  if (request.path === COMPACT) step.turn.api = "compact";
  return {
    ...step,
    isDialogue: true,
    isGenerated: reply?.output !== undefined,
    otherChoices: [],
    setup: setupOf(step.turn, reply ?? {}),
  };
}

export const retrievedSetup = (response: JsonObject): Setup =>
  setupOf(retrievedStep(response, undefined).turn, response);
