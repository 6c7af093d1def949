// The third stage: relates the calls to each other, and fills a call's gaps with what other spans show of it.
import { getOrInsert } from "../../../core/collections.js";
import { digest } from "../../../core/digest.js";
import { canonicalJson, type Json, type JsonObject } from "../../../core/json/values.js";
import type { CallItem, Item } from "../../../core/turn.js";
import { readItems } from "../../../dialects/items/read.js";
import { hasExactRequest } from "../../../dialects/traced/exchange.js";
import { parsed, resultItem } from "../../../dialects/traced/messages.js";
import { couldBeOutput, fingerprinted, isDialogue } from "../../../transcript/likeness.js";
import { inMib, MAX_BYTES, overLimit } from "../limits.js";
import type { Execution, TracedCall } from "./read-call.js";

const read = (items: JsonObject[]): Item[] => readItems(items, "input");
const callsAmong = (items: JsonObject[]): CallItem[] => read(items).filter((item) => item.kind === "call");
const traceOf = ({ span }: Pick<Execution, "span">): string => span.id.slice(0, span.id.indexOf("/"));

const dialogueDigest = (items: Item[]): string =>
  digest(
    items
      .filter(isDialogue)
      .map((item) => fingerprinted(item).fingerprint)
      .join(),
  );

/**
 * Gives every call an id, and every result the id of its call. Gemini's calls have none, and some libraries trace a
 * call under another id than its result. A made id depends on the dialogue before it, so later requests repeat it. Only the
 * lengths of its texts count, since they are not yet redacted.
 */
function pairCalls({ id, prompt, reply, labels }: TracedCall): void {
  const waiting = new Map<string, CallItem>();
  let context = prompt.items.length > 0 ? `${labels.session?.length}` : id;
  for (const item of read([...prompt.items, ...reply.items])) {
    if (isDialogue(item))
      context = digest(`${context} ${item.kind === "call" ? item.name : "text" in item && item.text.length}`);
    if (item.kind === "call" && item.tool === "function") {
      item.raw.call_id = item.callId ||= `call_${context}`;
      waiting.set(item.callId, item);
    } else if (item.kind === "result" && isDialogue(item)) {
      const isItsTool = ({ name }: CallItem): boolean => !item.raw.name || item.raw.name === name;
      const call = waiting.get(item.callId) ?? [...waiting.values()].find(isItsTool);
      if (call) item.raw.call_id = call.callId;
      waiting.delete(call?.callId ?? "");
    } else if (item.kind === "message" && item.role === "user") waiting.clear();
  }
}

/** Splits a history around the last answer in it. */
function lastAnswerIn(history: JsonObject[]): { before: Item[]; answer: Item[] } {
  const items = read(history);
  const isAnswer = (item: Item): boolean => item.kind !== "result" && couldBeOutput(item);
  const end = items.findLastIndex(isAnswer) + 1;
  const start = items.findLastIndex((item, at) => at < end && !isAnswer(item)) + 1;
  return { before: items.slice(0, start), answer: items.slice(start, end) };
}

/** What a trace may keep of an answer: only its text, only its calls, or nothing. */
const remnantsOf = (answer: Item[]): Item[][] => [
  answer.filter(({ kind }) => kind !== "call"),
  answer.filter(({ kind }) => kind === "call"),
  [],
];

/** A reply that a trace lost, wholly or in part, comes back in the history of the next call. */
function recoverReplies(calls: TracedCall[]): void {
  const waiting = new Map<string, TracedCall[]>();
  for (const call of calls) {
    const keyOf = (asked: string, answer: Item[]): string =>
      [call.labels.session, asked, dialogueDigest(answer)].join();
    const { before, answer } = lastAnswerIn(call.prompt.items);
    const asked = dialogueDigest(before);
    // Many users ask the same question. If an earlier call is known to have got this answer, it is not a lost reply.
    const isExplained = answer.length === 0 || waiting.get(keyOf(asked, answer))?.pop();
    const losers = (isExplained ? [] : remnantsOf(answer)).map((kept) => waiting.get(keyOf(asked, kept)));
    const loser = losers.find((each) => each?.at(-1)?.reply.isWhole === false)?.pop();
    if (loser) {
      loser.reply.items = answer.map(({ raw }) => ({ ...raw }));
      loser.lacks.add("own-reply");
    }
    if (call.failure) continue;
    const key = keyOf(dialogueDigest(read(call.prompt.items)), read(call.reply.items));
    getOrInsert(waiting, key, () => []).push(call);
  }
}

/** The keys by which a call and its execution know each other, surest first. */
function keysOf(
  within: Pick<Execution, "span">,
  { name, callId, input }: Pick<Execution, "name" | "callId" | "input">,
): string[] {
  const [trace, given] = [traceOf(within), digest(canonicalJson(input))];
  // An app that passes no context between its spans puts each in a trace of its own.
  const byId = callId ? [`${trace} id ${callId}`, `id ${callId} ${given}`] : [];
  return [...byId, `${trace} input ${given}`, trace].map((key) => `${name} ${key}`);
}

export interface Chained {
  calls: TracedCall[];
  /** The execution of each tool call that has one, by the call as its reply holds it. */
  executions: Map<JsonObject, Execution>;
}

/** Finds the span of each tool call's execution, and gives each to one call only. */
function executionsOf(calls: TracedCall[], spans: Execution[]): Chained["executions"] {
  const waiting = new Map<string, Execution[]>();
  for (const execution of spans.toReversed())
    for (const key of keysOf(execution, execution)) getOrInsert(waiting, key, () => []).push(execution);
  const taken = new Set<Execution>();
  const take = (call: TracedCall, { name, callId, arguments: given }: CallItem): Execution | undefined => {
    for (const key of keysOf(call, { name, callId, input: parsed(given) })) {
      const candidates = waiting.get(key) ?? [];
      for (let found = candidates.pop(); found; found = candidates.pop())
        if (!taken.has(found) && (found.span.end ?? Infinity) >= call.startedAt) return found;
    }
    return undefined;
  };
  const executions: Chained["executions"] = new Map();
  for (const call of calls)
    for (const made of callsAmong(call.reply.items)) {
      const execution = take(call, made);
      if (!execution) continue;
      taken.add(execution);
      executions.set(made.raw, execution);
    }
  return executions;
}

/** The results that the tools had given, when `call` began, to the calls that its history leaves open. */
function resultsFor(
  history: JsonObject[],
  call: TracedCall,
  executions: Chained["executions"],
): JsonObject[] {
  const answered = new Set(read(history).flatMap((item) => (item.kind === "result" ? item.callId : [])));
  return callsAmong(history).flatMap(({ raw, callId, name }) => {
    const { span, output, error } = executions.get(raw) ?? {};
    const result: Json | undefined = error ?? output;
    const isDue = !answered.has(callId) && result !== undefined && (span?.start ?? 0) <= call.startedAt;
    return isDue ? [resultItem(callId, name, result)] : [];
  });
}

/** Some libraries trace only what is new in a call, or nothing of it after the first. Such a call cannot stand alone. */
function restoreHistories({ calls, executions }: Chained): void {
  const lastBelow = new Map<string | undefined, TracedCall>();
  const callers = new Map<string, TracedCall>();
  let room = MAX_BYTES;
  for (const call of calls) {
    const { prompt, span, lacks } = call;
    const [opening] = read(prompt.items.slice(0, 1));
    const sibling =
      opening || !span.parentId || prompt.instructions ? undefined : lastBelow.get(span.parentId);
    // A cut input may have held anything, unless the call before was waiting for its tools.
    const isNext = sibling && (!lacks.has("truncated") || callsAmong(sibling.reply.items).length > 0);
    const before = opening?.kind === "result" ? callers.get(opening.callId) : isNext ? sibling : undefined;
    // An exact request that names the response before it needs no history.
    if (before?.prompt.items.length && !hasExactRequest(call)) {
      const history = [...before.prompt.items, ...before.reply.items];
      room -= JSON.stringify(history).length;
      if (room < 0) throw overLimit("With each call's history, the traces are", inMib(MAX_BYTES));
      prompt.items = [...history, ...(opening ? prompt.items : resultsFor(history, call, executions))];
      prompt.instructions ??= before.prompt.instructions;
      call.labels.session = before.labels.session ?? call.labels.session;
      lacks.add("history");
    }
    lastBelow.set(span.parentId, call);
    for (const { callId } of callsAmong(call.reply.items)) callers.set(callId, call);
  }
}

/**
 * When the provider holds the history, a call's messages do not show what it carries on. It then follows the last call
 * of its session that had the same instructions and model, so that a side call for a title or a summary stays apart.
 */
function linkBySession(calls: TracedCall[]): void {
  const last = new Map<string, TracedCall>();
  for (const call of calls) {
    if (call.labels.session === undefined || call.failure || call.isInsideTool) continue;
    const key = digest(JSON.stringify([call.labels.session, call.model, call.prompt.instructions]));
    const [before, items] = [last.get(key), read(call.prompt.items)];
    const isFresh = before && items.length > 0 && !items.some(couldBeOutput) && !hasExactRequest(call);
    // A call that sends the last one's messages again is a retry, or has a history that was filtered.
    const asked = read(before?.prompt.items ?? []);
    const repeats = (): boolean => dialogueDigest(items.slice(0, asked.length)) === dialogueDigest(asked);
    if (isFresh && (before.span.end ?? 0) <= call.startedAt + 1 && !repeats()) {
      before.reply.id ??= `traced-${before.id}`;
      call.follows = before.reply.id;
      call.lacks.add("link");
      if (items[0]?.kind === "result" && callsAmong(before.reply.items).length === 0)
        before.lacks.add("calls");
    }
    last.set(key, call);
  }
}

/** Changes the calls in place. Both lists must be in the order in which they began. */
export function chain(calls: TracedCall[], spans: Execution[]): Chained {
  recoverReplies(calls);
  for (const call of calls) pairCalls(call);
  const executions = executionsOf(calls, spans);
  restoreHistories({ calls, executions });
  linkBySession(calls);
  return { calls, executions };
}
