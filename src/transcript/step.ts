import { asObject, asObjects, asString, type Json, type JsonObject, omit } from "../core/json.js";
import type { Item, Turn } from "../core/turn.js";
import { inputItems, readItem, textOf } from "../dialects/responses/items.js";
import type { Entry } from "../store/entries.js";
import { type Printed, printed } from "./likeness.js";
import { replyFacts } from "./turn-facts.js";

/** One exchange's part in a conversation, before anything is known of the others. */
export interface Step {
  entry?: Entry;
  /** Absent where items were stored in a conversation and no model was asked. */
  turn?: Omit<Turn, "input" | "output">;
  /** Everything that was sent, with whatever history it repeats. */
  input: Printed[];
  output: Printed[];
  previousId?: string;
  conversationId?: string;
  opensConversation?: boolean;
}

export const readItems = (items: JsonObject[], origin: Item["origin"]): Printed[] =>
  items.map((raw) => printed(readItem(raw, origin)));

function instructionsOf(value: Json | undefined): string | undefined {
  if (!Array.isArray(value)) return asString(value);
  return asObjects(value)
    .map((message) => textOf(message.content))
    .join("\n\n");
}

const NOT_PARAMS = ["input", "instructions", "tools", "previous_response_id", "conversation"];

/** `reply` is the response in its final state. */
export function responseStep(body: JsonObject, reply: JsonObject, httpStatus?: number): Step {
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
export function retrievedStep(response: JsonObject, input: JsonObject[] | undefined): Step {
  const step = responseStep({ ...omit(response, NOT_REQUESTED), input }, response);
  // A listing of input items holds the ancestors' too.
  return input ? { ...step, previousId: undefined, opensConversation: true } : step;
}
