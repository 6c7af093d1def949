import { httpRecordingOf, type Traced } from "../core/recording.js";
import { isStubId } from "../core/reply-writer.js";
import { acceptedChanges, type Conversation, type Item, type ToolCall, type Turn } from "../core/turn.js";
import { offeredName, summaryBeside } from "../dialects/items/facts.js";
import type { SessionStream } from "../transcript/reader.js";
import { sectionsOf } from "../transcript/session.js";
import { LACKS, type Lack } from "../upkeep/import/traces/lacks.js";
import { contentOf, textsUnder, toolOutput, valueContent } from "./content.js";
import { exchangeBlocks, responseIdsOf } from "./exchange-blocks.js";
import { counted, formatCount, formatDuration } from "./format.js";
import { shownJson } from "./shown-json.js";
import type { Block, Content } from "./wire.js";

/** A turn's instructions and tools, where they differ from those of the turn before. */
function* setupBlocks(turn: Turn, before: Turn | undefined): Generator<Block> {
  if (turn.api === "compact") return;
  if (turn.instructions && turn.instructions !== before?.instructions)
    yield { kind: "instructions", text: turn.instructions };
  if (turn.tools.length > 0 && JSON.stringify(turn.tools) !== JSON.stringify(before?.tools)) {
    const names = turn.tools.map((tool) => offeredName(tool) ?? "tool");
    // A search looks only at what tools say of themselves. It would find the rest of a schema in every session.
    const descriptions = textsUnder(/^description$/, turn.tools);
    yield { kind: "tools", names, descriptions, text: shownJson(turn.tools) };
  }
}

/** In the words of the import's report. A file may name a lack that this release does not know. */
export function describeTraced({ format, lacks = [] }: Traced): string {
  const words = lacks.map((lack) => (Object.hasOwn(LACKS, lack) ? LACKS[lack as Lack] : `without ${lack}`));
  return [`from a trace (${format})`, ...words].join("; ");
}

function turnBlock(turn: Turn, index: number): Block {
  const { model, usage, durationMs, status, finishReason, error } = turn;
  const traced = httpRecordingOf(turn.entry)?.traced;
  const including = (count: number, label: string): string =>
    count ? ` (${formatCount(count)} ${label})` : "";
  const facts = [
    model,
    usage && `${formatCount(usage.inputTokens)} in${including(usage.cachedTokens, "cached")}`,
    usage && `${formatCount(usage.outputTokens)} out${including(usage.reasoningTokens, "reasoning")}`,
    // An import that knew no duration stores 0.
    durationMs ? formatDuration(durationMs) : undefined,
  ].flatMap((fact) => fact || []);
  const cause = error?.message ?? finishReason;
  const ending = `${status}${error?.status ? ` (${error.status})` : ""}${cause ? `: ${cause}` : ""}`;
  return {
    kind: "turn",
    number: index + 1,
    facts,
    accepted: acceptedChanges(turn),
    traced: traced && describeTraced(traced),
    problem: status === "completed" ? undefined : ending,
  };
}

function toolBlock(toolCall: ToolCall): Block {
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

const unresolvedBlock = (kind: string, id: string | undefined, isWhole: boolean): Block => ({
  kind: "note",
  text: isStubId(id)
    ? "Stubbed here (not stored)"
    : `Unresolved: ${kind} ${id} ${isWhole ? "was never captured" : "is not among these recordings"}`,
});

function itemBlock(item: Item, isWhole: boolean): Block {
  switch (item.kind) {
    case "message":
      return { kind: "message", role: item.role, content: item.parts.flatMap(contentOf) };
    case "reasoning":
      return { kind: "reasoning", text: item.text, summary: summaryBeside(item), encrypted: item.encrypted };
    case "reference":
      return unresolvedBlock("item", item.id, isWhole);
    case "result":
      return { kind: "note", text: `Result of ${item.callId}`, detail: valueContent(item.output).text };
    case "compaction":
      return { kind: "note", text: "The history was compacted here" };
    default:
      return { kind: "note", text: item.type, detail: shownJson(item.raw) };
  }
}

function* conversationBlocks(conversation: Conversation, isWhole: boolean): Generator<Block> {
  const lacking = conversation.unresolved.filter(
    ({ kind }) => kind === "response" || kind === "conversation",
  );
  for (const { index, turn, shown } of sectionsOf(conversation)) {
    const blocks = [
      ...(turn ? setupBlocks(turn, conversation.turns[index - 1]) : []),
      ...lacking
        .filter(({ turn = 0 }) => turn === index)
        .map(({ kind, id }) => unresolvedBlock(kind, id, isWhole)),
      ...shown.map(({ item, toolCall }) => (toolCall ? toolBlock(toolCall) : itemBlock(item, isWhole))),
      ...(turn ? [turnBlock(turn, index)] : []),
    ];
    for (const block of blocks) yield { ...block, file: block.file ?? turn?.entry?.file };
  }
}

function headingOf({ turns, branch }: Conversation, number: number, numbers: Map<string, number>): Block {
  const own = turns.slice(branch?.turns);
  const tokens = own.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0);
  const facts = [counted(own.length, "turn"), ...(tokens ? [counted(tokens, "token")] : [])];
  if (branch) {
    const point = branch.turns ? `after turn ${branch.turns}` : `after ${counted(branch.items, "item")}`;
    facts.push(`branches from conversation ${numbers.get(branch.from)} ${point}`);
  }
  return { kind: "heading", number, text: `Conversation ${number}`, facts };
}

/** A session from top to bottom. What a branch shares with an earlier conversation is not repeated. */
export function* blocksOf(session: SessionStream, isWhole = true): Generator<Block> {
  const numbers = new Map<string, number>();
  const shownFiles = new Set<string | undefined>();
  const shownResponses = new Set<string>();
  for (const conversation of session.conversations) {
    numbers.set(conversation.id, numbers.size + 1);
    for (const id of responseIdsOf(conversation)) shownResponses.add(id);
    yield headingOf(conversation, numbers.size, numbers);
    for (const block of conversationBlocks(conversation, isWhole)) {
      shownFiles.add(block.file);
      yield block;
    }
  }
  const others = session.entries.filter(({ file }) => !shownFiles.has(file));
  if (others.length > 0)
    yield { kind: "heading", text: "Other exchanges", facts: [formatCount(others.length)] };
  yield* exchangeBlocks(others, shownResponses);
}

export function contentIn(block: Block): Content[] {
  if (block.kind === "message") return block.content;
  if (block.kind === "exchange") return [...block.asked, ...block.answered];
  return block.kind === "tool" ? [block.input, ...block.output] : [];
}

/** The recorded text that a block shows, which is what a search looks through. */
export function textsIn(block: Block): string[] {
  const own = (): (string | undefined)[] => {
    switch (block.kind) {
      case "instructions":
        return [block.text];
      case "tools":
        return [...block.names, ...block.descriptions];
      case "reasoning":
        return [block.summary, block.text];
      case "note":
        return [block.text, block.detail];
      case "tool":
        return [block.name];
      case "exchange":
        return [block.label, block.problem];
      case "turn":
        return [block.problem];
      default:
        return [];
    }
  };
  const contents = contentIn(block).map(({ type, text }) => type !== "image" && text);
  return [...own(), ...contents].flatMap((text) => text || []);
}
