import { asString } from "../core/json.js";
import type { Conversation, Item, Session, ToolCall, Turn } from "../core/turn.js";
import type { Entry } from "../store/entries.js";
import { contentOf, toolOutput, valueContent } from "./content.js";
import { counted, formatCount, formatDuration } from "./format.js";
import { shownJson } from "./shown-json.js";
import type { Step } from "./wire.js";

/** What a turn changes of the instructions and tools. */
function* setupSteps(turn: Turn, before: Turn | undefined): Generator<Step> {
  if (turn.api === "compact") return;
  if (turn.instructions && turn.instructions !== before?.instructions)
    yield { kind: "instructions", text: turn.instructions };
  if (turn.tools.length > 0 && JSON.stringify(turn.tools) !== JSON.stringify(before?.tools)) {
    const names = turn.tools.map((tool) => asString(tool.name ?? tool.server_label ?? tool.type) ?? "tool");
    yield { kind: "tools", names, text: shownJson(turn.tools) };
  }
}

function turnStep({ model, usage, durationMs, status, finishReason, error }: Turn, index: number): Step {
  const of = (count: number, label: string): string => (count ? ` (${formatCount(count)} ${label})` : "");
  const facts = [
    model,
    usage && `${formatCount(usage.inputTokens)} in${of(usage.cachedTokens, "cached")}`,
    usage && `${formatCount(usage.outputTokens)} out${of(usage.reasoningTokens, "reasoning")}`,
    durationMs === undefined ? undefined : formatDuration(durationMs),
  ].flatMap((fact) => fact || []);
  const cause = error?.message ?? finishReason;
  const ending = `${status}${error?.status ? ` (${error.status})` : ""}${cause ? `: ${cause}` : ""}`;
  return { kind: "turn", number: index + 1, facts, problem: status === "completed" ? undefined : ending };
}

function toolStep(toolCall: ToolCall): Step {
  const { name, tool, status, call, execution } = toolCall;
  const durationMs = execution?.recording.durationMs;
  const input = valueContent(call.arguments);
  return {
    kind: "tool",
    name,
    tool,
    status,
    input,
    output: toolOutput(toolCall),
    durationMs,
    file: execution?.file,
  };
}

function itemStep(item: Item): Step {
  switch (item.kind) {
    case "message":
      return { kind: "message", role: item.role, content: item.parts.map(contentOf) };
    case "reasoning":
      return { kind: "reasoning", text: item.text, encrypted: item.encrypted };
    case "reference":
      return { kind: "note", text: `Unresolved: item ${item.id} was never captured` };
    case "result":
      return { kind: "note", text: `Result of ${item.callId}`, detail: valueContent(item.output).text };
    case "compaction":
      return { kind: "note", text: "The history was compacted here" };
    default:
      return { kind: "note", text: item.type, detail: shownJson(item.raw) };
  }
}

function* conversationSteps({ items, turns, toolCalls, unresolved, branch }: Conversation): Generator<Step> {
  const own = items.slice(branch?.items);
  const calls = new Map<Item, ToolCall>(toolCalls.map((toolCall) => [toolCall.call, toolCall]));
  const ownSet = new Set(own);
  const besideItsCall = new Set<Item | undefined>(
    toolCalls.filter(({ call }) => ownSet.has(call)).map(({ result }) => result),
  );
  const stepsOfTurn: Step[][] = [...turns, undefined].map(() => []);
  for (const { kind, id, turn = 0 } of unresolved) {
    if (kind === "response" || kind === "conversation")
      stepsOfTurn[turn]?.push({ kind: "note", text: `Unresolved: ${kind} ${id} was never captured` });
  }
  for (const item of own) {
    const toolCall = calls.get(item);
    if (besideItsCall.has(item)) continue;
    const index = Math.max(item.turn ?? turns.length, branch?.turns ?? 0);
    stepsOfTurn[index]?.push(toolCall ? toolStep(toolCall) : itemStep(item));
  }
  for (let index = branch?.turns ?? 0; index <= turns.length; index++) {
    const turn = turns[index];
    const steps = stepsOfTurn[index] ?? [];
    for (const step of turn
      ? [...setupSteps(turn, turns[index - 1]), ...steps, turnStep(turn, index)]
      : steps)
      yield { ...step, file: step.file ?? turn?.entry?.file };
  }
}

function headingOf({ turns, branch }: Conversation, number: number, numbers: Map<string, number>): Step {
  const own = turns.slice(branch?.turns);
  const tokens = own.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0);
  const facts = [counted(own.length, "turn"), ...(tokens ? [counted(tokens, "token")] : [])];
  if (branch) {
    const point = branch.turns ? `after turn ${branch.turns}` : `after ${counted(branch.items, "item")}`;
    facts.push(`branches from conversation ${numbers.get(branch.from)} ${point}`);
  }
  return { kind: "heading", number, text: `Conversation ${number}`, facts };
}

function exchangeStep({ file, recording }: Entry): Step {
  const { asked, answered } = recording.summary;
  const what =
    recording.kind === "tool"
      ? `tool ${recording.toolName}`
      : `${recording.request.method} ${recording.request.path}`;
  return { kind: "exchange", file, what, asked: asked === what ? undefined : asked, answered };
}

/** A session from top to bottom. What a branch shares with an earlier conversation is not repeated. */
export function* stepsOf({ conversations, entries }: Session): Generator<Step> {
  const numbers = new Map(conversations.map(({ id }, index) => [id, index + 1]));
  const told = new Set<string | undefined>();
  for (const [index, conversation] of conversations.entries()) {
    yield headingOf(conversation, index + 1, numbers);
    for (const step of conversationSteps(conversation)) {
      told.add(step.file);
      yield step;
    }
  }
  const others = entries.filter(({ file }) => !told.has(file));
  if (others.length > 0)
    yield { kind: "heading", text: "Other exchanges", facts: [formatCount(others.length)] };
  yield* others.map(exchangeStep);
}
