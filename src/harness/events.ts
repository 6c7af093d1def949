import { parseText } from "../core/json/text.js";
import { asObject, asString, type Json, type JsonObject } from "../core/json/values.js";
import type { Item, MessageItem, Part, ToolCall } from "../core/turn.js";
import { awaitsApproval, generatesImage, intendedCall, phaseOf, serverOf } from "../dialects/items/facts.js";
import { dataPlaceholder, eventRole } from "./build-run.js";
import { replayOf, type Timeline, timingOfEntry } from "./timeline.js";

const shortened = (data: string | undefined): string | undefined => data && dataPlaceholder(data);

function shownPart(part: Part): Json {
  if (part.type === "other") return part.raw;
  if (part.type === "image" && part.url?.startsWith("data:")) return { ...part, url: shortened(part.url) };
  return part.type === "file" || part.type === "audio" ? { ...part, data: shortened(part.data) } : part;
}

const contentOf = ({ parts, text }: Pick<MessageItem, "parts" | "text">): Json =>
  parts.every((part) => "text" in part) ? text : parts.map(shownPart);

function messageEvent(message: MessageItem): JsonObject {
  const role = eventRole(message.role);
  const phase = phaseOf(message);
  const metadata = {
    ...(role !== message.role && { role: message.role }),
    ...(message.parts.some(({ type }) => type === "refusal") && { refusal: true }),
    ...(phase ? { phase } : {}),
  };
  const hasMetadata = Object.keys(metadata).length > 0;
  return { type: "message", role, content: contentOf(message), metadata: hasMetadata ? metadata : undefined };
}

/** The tool's own value where it was recorded. Otherwise what the model saw, parsed when that is an object or a list. */
function resultOf({ execution, result, output, call }: ToolCall): Json | undefined {
  if (execution?.recording.output !== undefined) return execution.recording.output;
  if (generatesImage(call)) return shortened(asString(output));
  const seen = result?.parts.length ? contentOf(result) : output;
  return (typeof seen === "string" && /^\s*[[{]/.test(seen) && parseText(seen)) || seen;
}

export function eventsOf({ session, turns, unsentItems, calls }: Timeline): JsonObject[] {
  const answered = new Map<Item | undefined, ToolCall>(
    [...calls.values()].map((paired) => [paired.result, paired]),
  );
  const timingAndMetadata = ({ tool, call, execution }: ToolCall): JsonObject => ({
    ...timingOfEntry(execution),
    metadata: { kind: tool, server: serverOf(call), replay: replayOf(execution, session.name) },
  });
  const callEvent = (paired: ToolCall): JsonObject => ({
    type: "tool_call",
    id: paired.id,
    name: paired.name,
    arguments: asObject(paired.input) ?? { input: paired.input },
    ...timingAndMetadata(paired),
  });
  const resultEvent = (paired: ToolCall): JsonObject => ({
    type: "tool_result",
    toolCallId: paired.id,
    name: paired.name,
    content: resultOf(paired),
    error: paired.error,
    ...timingAndMetadata(paired),
  });
  const itemEvents = (item: Item): JsonObject[] => {
    if (item.kind === "message") return [messageEvent(item)];
    const [made, closed] = [calls.get(item), answered.get(item)];
    if (made)
      return made.result || made.status === "pending"
        ? [callEvent(made)]
        : [callEvent(made), resultEvent(made)];
    if (closed) return [resultEvent(closed)];
    const approval = awaitsApproval(item) && intendedCall(item);
    if (approval) {
      const input = asObject(parseText(asString(approval.given) ?? ""));
      return [
        {
          type: "tool_call",
          id: item.id ?? item.type,
          name: item.type,
          arguments: input,
          metadata: { kind: "approval", tool: approval.name },
        },
      ];
    }
    // Its call was never captured, or another branch answered that first.
    return item.kind === "result"
      ? [{ type: "tool_result", toolCallId: item.callId, content: contentOf(item) }]
      : [];
  };

  let instructions: string | undefined;
  const events = turns.flatMap((turn) => {
    const isNew = turn.instructions && turn.instructions !== instructions;
    instructions = turn.instructions || instructions;
    // Results come before the instructions, because they belong to the turn before.
    const firstNew = turn.input.findIndex(({ kind }) => kind !== "result");
    const split = firstNew === -1 ? turn.input.length : firstNew;
    return [
      ...turn.input.slice(0, split).flatMap(itemEvents),
      ...(isNew ? [{ type: "message", role: "system", content: instructions }] : []),
      ...[...turn.input.slice(split), ...turn.output].flatMap(itemEvents),
    ];
  });
  return [...events, ...unsentItems.flatMap(itemEvents)];
}
