// What may differ when the answer comes from a trace. A trace keeps neither the route nor a library's spelling of a
// request, so the two dialogues are compared as they read, and the answer is written anew in today's dialect.

import { digest } from "../../core/digest.js";
import { RespoolError } from "../../core/errors.js";
import type { RecordedRequest, RecordedResponse } from "../../core/http/exchange.js";
import { parseText } from "../../core/json/text.js";
import { asObject, asString, canonicalJson, isSameJson, type Json } from "../../core/json/values.js";
import type { HttpRecording } from "../../core/recording.js";
import type { CallItem, Item, MessageItem, ResultItem } from "../../core/turn.js";
import { dialectOf, readTurn } from "../../dialects/index.js";
import { reportedError } from "../../dialects/items/facts.js";
import { aiSdkWrapper } from "../../dialects/items/tool-results.js";
import { returnedFailure } from "../../dialects/tool-outage.js";
import { composeTraced } from "../../dialects/traced/write-reply.js";
import type { Identity } from "../../matching/identity.js";
import { keepingDigits } from "../../redaction/secret-numbers.js";
import type { Run } from "../../runs/run.js";
import { isInstruction, readRequest, setupOf } from "../../transcript/comparison/setup.js";
import { fingerprinted } from "../../transcript/likeness.js";
import { type Dialogue, type Keyed, Slots, spelledOut } from "./dialogue.js";

/** A message, a call or a result, in a spelling that every dialect shares. */
interface Line {
  kind: string;
  text: string;
  /** For the result of a tool that is known to have failed, the error's message. */
  failure?: string;
}

export interface TracedDialogue extends Dialogue {
  lines: Line[];
  /** The model as the request and the reply name it, without a date or a provider. */
  models: string[];
  /** The response that the provider holds the earlier lines under. */
  previousId?: string;
}

const withoutVersion = (model: string): string =>
  model.replace(/^.*\//, "").replace(/[-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest)$/, "");

/** JSON counts by its value, since libraries parse and print it again. */
function parsedValue(text: string): Json {
  const value = /[\d.]{16}/.test(text) ? undefined : parseText(text);
  return value === undefined ? text : value;
}

function resultText({ text }: ResultItem, call: CallItem | undefined): string {
  const value = parsedValue(text);
  const { name, content } = aiSdkWrapper(value) ?? {};
  const isWrapped = content !== undefined && name === call?.name;
  const result = isWrapped ? (typeof content === "string" ? parsedValue(content) : content) : value;
  return typeof result === "string" ? result : canonicalJson(result);
}

/** The message of the error that a result reports, without the words that a library has put around it. */
function failureIn(text: string, reported: string | undefined): string | undefined {
  const message = asString(returnedFailure(parsedValue(text))?.message) ?? reported;
  return message?.replace(/^(\w*(Error|Exception): )+/, "").trim();
}

/** An item's text, and a digest of its pictures and files. */
function contentOf(item: MessageItem | ResultItem, text = item.text): string {
  const parts = item.parts.filter((part) => !("text" in part));
  return parts.length > 0 ? `${text} [${fingerprinted({ ...item, text: "", parts }).fingerprint}]` : text;
}

/** Reasoning and instructions are left out. An answer's text comes before its calls, and results come in the calls' order. */
function linesOf(items: Item[], failedCalls: ReadonlySet<CallItem>): Line[] {
  const calls = items.filter((item) => item.kind === "call");
  const waiting: CallItem[] = [];
  const blocks: { speaker: string; text: string; lines: [order: number, line: Line][] }[] = [];
  for (const item of items.filter((each): boolean => each.kind !== "reasoning" && !isInstruction(each))) {
    if (item.kind === "message" && !contentOf(item)) continue;
    const speaker = item.kind === "message" ? item.role : item.kind === "result" ? "tool" : "assistant";
    if (blocks.at(-1)?.speaker !== speaker) blocks.push({ speaker, text: "", lines: [] });
    const block = blocks.at(-1) as (typeof blocks)[number];
    if (item.kind === "message") block.text += contentOf(item);
    else if (item.kind === "call") {
      waiting.push(item);
      block.lines.push([
        0,
        { kind: `call ${item.name}`, text: canonicalJson(parsedValue(item.arguments || "{}")) },
      ]);
    } else if (item.kind === "result") {
      const at = waiting.findIndex(({ callId }) => callId === item.callId);
      const [call] = at === -1 ? [] : waiting.splice(at, 1);
      const text = contentOf(item, resultText(item, call));
      const reported =
        call && (reportedError(call, item)?.message ?? (failedCalls.has(call) ? text : undefined));
      const failure = failureIn(text, reported);
      block.lines.push([call ? calls.indexOf(call) : 0, { kind: "result", text, failure }]);
    } else block.lines.push([0, { kind: item.type, text: canonicalJson(item.raw) }]);
  }
  return blocks.flatMap(({ speaker, text, lines }) => [
    ...(text ? [{ kind: speaker, text }] : []),
    ...lines.sort(([a], [b]) => a - b).map(([, line]) => line),
  ]);
}

/** The digest covers only what came after the last answer, and `continues` compares the rest. */
export async function tracedDialogueOf(
  run: Run,
  request: RecordedRequest,
  identity: Identity,
  stored?: HttpRecording,
): Promise<TracedDialogue> {
  const spelled = await spelledOut(run, request, identity, stored);
  const { turn, input } = readRequest({ ...request, body: spelled.counted });
  const asSent = readRequest(request);
  // The key has numbered the calls' ids, so a failed call is found by its position.
  const callsIn = (items: Item[]): CallItem[] => items.filter((item) => item.kind === "call");
  const sentIds = callsIn(asSent.input).map(({ callId }) => callId);
  const failed = callsIn(input).filter((_, at) => stored?.traced?.failedCalls?.includes(sentIds[at] ?? ""));
  const said = linesOf(input, new Set(failed));
  // Where nobody else speaks, the instructions are the question.
  if (said.length === 0)
    said.push({ kind: "system", text: `${setupOf({ ...asSent, turn, input }).instructions}` });

  // Values are numbered from the end, so that a request without the earlier lines gives the same numbers.
  const slots = new Slots();
  const lines = said
    .toReversed()
    .map(({ kind, text, failure }) => ({
      kind,
      text: slots.renumbered(text),
      failure: failure && slots.renumbered(failure),
    }))
    .reverse();
  const lastAnswer = lines.findLastIndex(({ kind }) => kind !== "user" && kind !== "result");
  const news = lines.slice(lastAnswer + 1).map(({ kind, text }) => (kind === "result" ? kind : text));
  return {
    digest: digest(`traced ${JSON.stringify(news)}`),
    slots: slots.placesIn(identity, spelled.identity),
    body: spelled.body,
    lines,
    models: [asSent.turn.model, stored?.summary.model].flatMap((model) =>
      model ? withoutVersion(model) : [],
    ),
    previousId: asSent.previousId ?? asSent.conversationId ?? stored?.traced?.follows,
  };
}

/** Libraries trace a tool's exception, and send the model their own words around its message. Another message is another result. */
function isSameFailure(traced: Line, today: Line): boolean {
  if (!traced.failure) return false;
  if (!today.failure) return today.text.includes(traced.failure);
  return today.failure.endsWith(traced.failure) || traced.failure.endsWith(today.failure);
}

/** Whether today's request says what the traced one said, to the same model. */
export function continues(
  run: Run,
  traced: Omit<TracedDialogue, keyof Dialogue>,
  today: TracedDialogue,
): boolean {
  const isSameModel =
    traced.models.length === 0 || today.models.some((model) => traced.models.includes(model));
  if (!isSameModel && !run.fork) return false;
  // The provider holds the earlier lines of a request that names the response before it.
  const lines = today.previousId ? traced.lines.slice(-today.lines.length) : traced.lines;
  const isAfterAnother = today.previousId && traced.previousId && today.previousId !== traced.previousId;
  if (isAfterAnother || lines.length !== today.lines.length) return false;
  return today.lines.every((line, at) => {
    const before = lines[at] as Line;
    return before.kind === line.kind && (before.text === line.text || isSameFailure(before, line));
  });
}

/** The recording with its answer as today's request asks for it. It returns nothing if that dialect cannot say it. */
export function inTodaysDialect(
  run: Run,
  stored: HttpRecording,
  { request, identity }: Keyed,
): HttpRecording | undefined {
  const dialect = dialectOf(request);
  const { writer, reader } = dialect;
  if (!writer?.accepts(request)) return undefined;
  const storedDialect = dialectOf(stored.request);
  const write = (response: RecordedResponse): RecordedResponse => {
    const { turn, output, setup } = readTurn({ request: stored.request, response });
    const answer = {
      ...turn,
      output,
      isCutShort: turn.status === "incomplete",
      createdAt: setup.createdAt ?? Date.parse(stored.recordedAt),
      seed: stored.traced?.id ?? "",
    };
    const kept = storedDialect === dialect ? reader.fold(response) : undefined;
    return writer.writeReply(kept ?? composeTraced(answer, request, writer), request);
  };
  try {
    const response = keepingDigits(stored.response, { from: storedDialect, to: dialect }, write);
    const conversation = run.stateOf(dialect)?.marksFor?.({ request, response }, identity);
    return { ...stored, response, conversation, objects: undefined };
  } catch (error) {
    if (error instanceof RespoolError && error.code === "bad_stub") return undefined;
    throw error;
  }
}

/** Names what the app has changed since the trace. Its other parameters may merely have gone untraced. */
export function changesSinceTrace(stored: HttpRecording, request: RecordedRequest): string[] {
  const [before, today] = [readRequest(stored.request), readRequest(request)];
  const [was, is] = [setupOf(before), setupOf(today)];
  const [tools, todaysTools] = [asObject(was.tools) ?? {}, asObject(is.tools) ?? {}];
  const isToolChanged = (name: string): boolean =>
    ["description", "parameters"].some(
      (field) => !isSameJson(asObject(tools[name])?.[field], asObject(todaysTools[name])?.[field]),
    );
  const names = Object.keys(before.turn.tools.length > 0 ? { ...tools, ...todaysTools } : {});
  const [model = "", todaysModel = ""] = [before.turn.model, today.turn.model];
  return [
    ...(was.instructions === is.instructions ? [] : ["instructions"]),
    ...(withoutVersion(model) === withoutVersion(todaysModel) ? [] : ["model"]),
    ...names.filter(isToolChanged).map((name) => `tools.${name}`),
    "untraced",
  ];
}
