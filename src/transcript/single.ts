import type { JsonObject } from "../core/json/values.js";
import { type Conversation, userMessagesIn } from "../core/turn.js";
import { retrievedStep } from "../dialects/responses/turn.js";
import { withFingerprints } from "./read-steps.js";
import { toolCall } from "./tool-calls.js";
import { weave } from "./weave.js";

/**
 * The conversation that ends in a retrieved response. `inputItems` are all of its input items, oldest first.
 * It has one turn, and what earlier turns said is that turn's input.
 */
export function conversationFromResponse(response: JsonObject, inputItems: JsonObject[]): Conversation {
  const [step] = weave([withFingerprints(retrievedStep(response, inputItems))]);
  return step?.toConversation?.({ uniqueId: (id) => id, executionOf: () => undefined }) as Conversation;
}

/** The conversation as it stood once that response was given, or `undefined` when it has no such turn. */
export function cutConversation(conversation: Conversation, responseId: string): Conversation | undefined {
  const last = conversation.turns.findIndex((turn) => turn.responseId === responseId);
  if (last === -1) return undefined;
  const isKept = ({ turn }: { turn?: number }): boolean => turn !== undefined && turn <= last;
  const { branch } = conversation;
  const items = conversation.items.filter(isKept);
  return {
    ...conversation,
    id: responseId,
    turns: conversation.turns.slice(0, last + 1),
    items,
    userMessages: userMessagesIn(items),
    toolCalls: conversation.toolCalls
      .filter(({ call }) => isKept(call))
      .map((paired) => (paired.result && isKept(paired.result) ? paired : toolCall(paired.call))),
    unresolved: conversation.unresolved.filter(isKept),
    branch: branch && branch.turns <= last ? branch : undefined,
  };
}
