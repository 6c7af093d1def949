// The text of `transcript.md`. It leaves out whatever differs between two recordings of the same dialogue.

import { describeAccepted } from "../core/accepted.js";
import { digest } from "../core/digest.js";
import { routeLabel } from "../core/http/exchange.js";
import { parseText } from "../core/json/text.js";
import { isObject, type Json, mapStrings } from "../core/json/values.js";
import { printable } from "../core/printable.js";
import type { Entry, ToolRecording } from "../core/recording.js";
import { isStubId } from "../core/reply-writer.js";
import {
  acceptedChanges,
  type Conversation,
  type Item,
  type Part,
  type Session,
  type ToolCall,
  type Turn,
} from "../core/turn.js";
import { readTurn } from "../dialects/index.js";
import { offeredName, stableContent } from "../dialects/items/facts.js";
import { TRANSCRIPT_MARK } from "../store/names.js";
import { stableLines } from "./lines.js";
import { inReviewOrder } from "./review-order.js";
import { otherEntries, sectionsOf } from "./session.js";

const BLOB = /^(data:[^,]{0,100},)?[\w+/=-]{800,}$/;
const BOOKKEEPING = /(^|_)(ids?|at)$|Id$|^encrypted_|[sS]ignature$/;
/** In a path or an error's message. */
const ID = /(?<=[/'])(?=[\w-]*\d)[\w-]{20,}|\b[a-z]+[_-](?=\w*\d)\w{16,}/g;

/** Bytes that nobody can read. The digest shows when they change. */
const blob = (data: string): string => `(data ${digest(data).slice(0, 8)})`;

/** A recorded name, in a code span that it cannot end. */
const named = (name: string): string =>
  `\`${
    printable(name.toWellFormed())
      .replace(/[`\s]+/g, " ")
      .trim() || "?"
  }\``;

/** Recorded text is indented, which makes it a code block that nothing in it can end. */
function block(heading: string, text = ""): string {
  const lines = stableLines(text).map((line) => line && `    ${line}`);
  const body = lines.slice(lines.findIndex(Boolean), lines.findLastIndex(Boolean) + 1).join("\n");
  return body ? `### ${heading}\n\n${body}` : `### ${heading}`;
}

/** For what a provider filled in. In the app's own data, ids are content. */
function withoutIds(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutIds);
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(([name]) => !BOOKKEEPING.test(name));
  return Object.fromEntries(kept.map(([name, member]) => [name, withoutIds(member ?? null)]));
}

/** JSON, also when it comes as text, with one member to a line. */
function valueText(value: Json | undefined, isProviders = false): string {
  // Parsing would round a long number.
  const parsed = typeof value === "string" && !/\d{16}/.test(value) ? parseText(value) : undefined;
  const data = (parsed && typeof parsed === "object" ? parsed : value) ?? null;
  const shown = mapStrings(isProviders ? withoutIds(data) : data, (text) =>
    BLOB.test(text) ? blob(text) : text,
  );
  if (value === undefined) return "";
  return typeof shown === "string" ? shown : JSON.stringify(shown, null, 2);
}

function partText(part: Part): string {
  const attachment = (...facts: (string | undefined)[]): string =>
    `[${[part.type, ...facts].filter(Boolean).join(" ")}]`;
  const source = (url?: string): string | undefined => (url?.startsWith("data:") ? blob(url) : url);
  switch (part.type) {
    case "text":
      return part.text.startsWith("{") ? valueText(part.text) : part.text;
    case "refusal":
      return `[refusal] ${part.text}`;
    case "image":
      return attachment(source(part.url));
    case "file":
      return attachment(part.filename, source(part.url), part.data && blob(part.data));
    case "audio":
      return attachment(part.transcript ?? (part.data && blob(part.data)));
    case "other":
      return valueText(part.raw, true);
  }
}

const partsText = (parts: Part[]): string => parts.map(partText).join("\n");

function itemBlocks(item: Item): string[] {
  switch (item.kind) {
    case "message":
      return [block(/^[a-z]+$/.test(item.role) ? item.role : named(item.role), partsText(item.parts))];
    case "reasoning":
      return item.text ? [block("reasoning", item.text)] : [];
    case "call":
      return [block(`call ${named(item.name)}`, valueText(item.arguments, item.tool === "hosted"))];
    case "result":
      return [block("result", valueText(item.output))];
    case "other":
      return [block(named(item.type), valueText(stableContent(item), true))];
    default:
      return [block(item.kind)];
  }
}

function resultBlocks({ name, tool, result, output, error }: ToolCall): string[] {
  const hasParts = Array.isArray(output) && result?.parts.every(({ type }) => type !== "other");
  const text = result && hasParts ? partsText(result.parts) : valueText(output, tool === "hosted");
  if (error) return [block(`error from ${named(name)}`, text || error.message)];
  return output === undefined ? [] : [block(`result of ${named(name)}`, text)];
}

function endingBlocks({
  status,
  error,
  finishReason,
}: Pick<Turn, "status" | "error" | "finishReason">): string[] {
  return status === "completed"
    ? []
    : [block(`ended as ${named(status)}`, error?.message.replace(ID, "…") ?? finishReason)];
}

function acceptedBlocks(turn: Pick<Turn, "entry">): string[] {
  const changed = acceptedChanges(turn);
  return changed ? [block(describeAccepted(changed.map(named)))] : [];
}

const setupOf = ({ model, instructions, tools }: Turn): Record<string, string[]> => ({
  model: model ? [block(`model ${named(model)}`)] : [],
  instructions: instructions ? [block("instructions", instructions)] : [],
  tools: tools.map((tool) => block(`tool ${named(offeredName(tool) ?? "")}`, valueText(tool))),
});

/** The model, the instructions and the tools, each where it differs from what was shown last. */
function setupBlocks(turn: Turn, shown: Map<string, string>, opens: boolean): string[] {
  if (turn.api === "compact") return [];
  return Object.entries(setupOf(turn)).flatMap(([name, blocks]) => {
    const [before = "", now] = [shown.get(name), blocks.join("")];
    shown.set(name, now);
    if (now === before) return opens && now ? [block(`same ${name}`)] : [];
    return now || opens ? blocks : [block(`no ${name}`)];
  });
}

function conversationBlocks(conversation: Conversation, setup: Map<string, string>): string[] {
  const { turns, unresolved, branch } = conversation;
  const stubbed = new Set(
    unresolved.filter(({ id }) => isStubId(id)).map(({ turn }) => turn ?? turns.length),
  );
  const blocks = [branch ? `## Branch after turn ${branch.turns}` : "## Conversation"];
  for (const { index, turn, shown } of sectionsOf(conversation)) {
    if (turn) blocks.push(...setupBlocks(turn, setup, index === (branch?.turns ?? 0)));
    if (stubbed.has(index)) blocks.push(block("stubbed here (not stored)"));
    for (const { item, toolCall } of shown)
      blocks.push(...itemBlocks(item), ...(toolCall ? resultBlocks(toolCall) : []));
    if (turn) blocks.push(...endingBlocks(turn), ...acceptedBlocks(turn));
  }
  return blocks;
}

function executionBlocks({ toolName, input, output, error }: ToolRecording): string[] {
  return [
    block(`call ${named(toolName)}`, valueText(input)),
    error
      ? block(`error from ${named(toolName)}`, error.message)
      : block(`result of ${named(toolName)}`, valueText(output)),
  ];
}

function otherBlocks({ recording }: Entry): string[] {
  if (recording.kind === "tool") return executionBlocks(recording);
  const { turn, input, output } = readTurn(recording);
  return [
    block(named(routeLabel(recording.request).replace(ID, "…"))),
    ...[...input, ...output].flatMap(itemBlocks),
    ...(recording.response.status >= 400 ? endingBlocks(turn) : []),
    ...acceptedBlocks({ entry: { recording } }),
  ];
}

export function markdownOf(session: Session): string {
  const setup = new Map<string, string>();
  const others = otherEntries(session).map((entry) => otherBlocks(entry).join("\n\n"));
  const distinct = [...new Set(others)].filter(Boolean).sort();
  const blocks = [
    `${TRANSCRIPT_MARK} from the recordings in this folder. Edit those, then run \`respool rekey\`. -->`,
    ...inReviewOrder(session.conversations).flatMap((conversation) =>
      conversationBlocks(conversation, setup),
    ),
    ...(distinct.length > 0 ? ["## Other calls", ...distinct] : []),
  ];
  return `${blocks.join("\n\n")}\n`;
}
