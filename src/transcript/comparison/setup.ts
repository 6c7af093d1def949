// A request to a model is a dialogue and a set-up. This says how two set-ups differ, in the same words for every dialect.

import type { RecordedRequest } from "../../core/http/exchange.js";
import type { Json, JsonObject } from "../../core/json/values.js";
import { type Item, isInstructionRole, type MessageItem, type TurnReading } from "../../core/turn.js";
import { readTurn } from "../../dialects/index.js";
import { offeredName } from "../../dialects/items/facts.js";
import { differences } from "../../matching/diff.js";

export interface SetupChange {
  /** Such as `instructions`, `temperature` or `tools.refund.description`. */
  path: string;
  /** Absent when that side lacks the path. */
  before?: Json;
  after?: Json;
}

/** A request read without its reply, so that nothing comes from what a provider filled in. */
export const readRequest = (request: RecordedRequest): TurnReading =>
  readTurn({ request, response: { status: 200, headers: {}, body: [] } });

/** Such a message is no part of the dialogue. */
export const isInstruction = (item: Item): item is MessageItem =>
  item.kind === "message" && isInstructionRole(item.role);

/** The instructions, the tools by their names, and the parameters, with the model among them. */
export function setupOf({ turn, input }: TurnReading): JsonObject {
  const tools = turn.tools.map((tool) => [offeredName(tool), tool]);
  const instructions = [turn.instructions, ...input.filter(isInstruction).map(({ text }) => text)];
  return {
    ...turn.params,
    instructions: instructions.filter(Boolean).join("\n\n"),
    tools: Object.fromEntries(tools),
  };
}

export const setupChanges = (before: JsonObject, after: JsonObject): SetupChange[] =>
  Array.from(differences(before, after), ({ path, recorded, received }) => ({
    path,
    before: recorded,
    after: received,
  }));
