import { asNumber, asObject, asObjects, asString, type JsonObject, omit } from "../core/json.js";
import { foldReply } from "../dialects/fold.js";
import {
  bodyOf,
  CHAT,
  COMPACT,
  CONVERSATIONS,
  conversationRoute,
  RESPONSES,
} from "../dialects/responses/routes.js";
import type { Entry } from "../store/entries.js";
import type { HttpRecording } from "../store/format.js";
import { chatInput, chatItems, chatTools } from "./chat.js";
import { printed } from "./likeness.js";
import { type HttpEntry, Reads } from "./reads.js";
import { readItems, responseStep, retrievedStep, type Step } from "./step.js";
import { replyFacts } from "./turn-facts.js";

function chatSteps(body: JsonObject, reply: JsonObject, httpStatus: number): Step[] {
  const { instructions, items } = chatInput(body);
  const facts = replyFacts(reply, httpStatus);
  const choices = asObjects(reply.choices);
  return (choices.length ? choices : [{}]).map((choice, index) => {
    const finishReason = asString(choice.finish_reason);
    const message = asObject(choice.message);
    return {
      turn: {
        api: "chat",
        model: asString(reply.model) ?? asString(body.model),
        instructions,
        tools: chatTools(body),
        params: omit(body, ["messages", "tools", "functions"]),
        ...facts,
        finishReason,
        ...((finishReason === "length" || finishReason === "content_filter") && { status: "incomplete" }),
        ...(index > 0 && { usage: undefined, choice: asNumber(choice.index) ?? index }),
      },
      input: readItems(items, "input"),
      output: readItems(message ? chatItems({ ...message, role: "assistant" }) : [], "output"),
    };
  });
}

function storingSteps({ request, response }: HttpRecording): Step[] {
  const opensConversation = request.path === CONVERSATIONS;
  if (response.status >= 400 || !(opensConversation || conversationRoute(request.path)?.items)) return [];
  const conversationId = conversationRoute(request.path)?.id ?? asString(foldReply(response)?.id);
  const input = readItems(asObjects(bodyOf(request).items), "input");
  return [{ input, output: [], conversationId, opensConversation }];
}

function stepsOf(entry: HttpEntry, reads: Reads): Step[] {
  const { request, response, recordedAt, durationMs } = entry.recording;
  if (request.method !== "POST") return [];
  if (![RESPONSES, COMPACT, CHAT].includes(request.path)) return storingSteps(entry.recording);
  const message = `The reply (HTTP ${response.status}) is neither a JSON object nor an event stream.`;
  const reply = foldReply(response) ?? { error: { message } };
  const final = reads.finalState(reply, entry);
  const steps =
    request.path === CHAT
      ? chatSteps(bodyOf(request), reply, response.status)
      : [responseStep(bodyOf(request), final.reply, response.status)];
  for (const { turn } of steps) {
    if (!turn) continue;
    if (request.path === COMPACT) turn.api = "compact";
    const { recording: last } = final.entry;
    turn.entry = entry;
    turn.startedAt = recordedAt;
    turn.durationMs = Math.max(
      durationMs,
      Date.parse(last.recordedAt) + last.durationMs - Date.parse(recordedAt),
    );
    turn.firstEventMs = response.times?.[0];
  }
  return steps;
}

/** Puts in each reference's place the item that it points at, where the session shows that. */
function resolveReferences(steps: Step[], listed: JsonObject[]): void {
  const known = new Map(readItems(listed, "input").map(({ item }) => [item.id, item]));
  for (const { input, output } of steps) {
    for (const { item } of [...input, ...output])
      if (item.id && item.kind !== "reference") known.set(item.id, item);
  }
  for (const step of steps) {
    step.input = step.input.map((sent) => {
      const target = sent.item.kind === "reference" && sent.item.id ? known.get(sent.item.id) : undefined;
      return target ? printed({ ...target, origin: "input" }) : sent;
    });
  }
}

/** An app that sends its own history may keep a copy in a `conv_…`, which is then no second conversation. */
function dropCopies(steps: Step[]): void {
  const turns = steps.filter(({ turn }) => turn);
  const used = new Set(turns.map(({ conversationId }) => conversationId));
  const copies = steps.filter(({ turn, conversationId }) => !turn && !used.has(conversationId));
  if (copies.length === 0) return;
  const seen = new Set(turns.flatMap(({ input, output }) => [...input, ...output].map(({ print }) => print)));
  for (const step of copies) step.input = step.input.filter(({ print }) => !seen.has(print));
}

/** What each exchange adds to some conversation, in the order of the entries. */
export function readSteps(entries: Entry[]): Step[] {
  const http = entries.filter((entry): entry is HttpEntry => entry.recording.kind === "http");
  const reads = new Reads(http);
  const made = new Map(http.map((entry) => [entry, stepsOf(entry, reads)]));
  const created = new Set([...made.values()].flat().map(({ turn }) => turn?.responseId));
  for (const { entry, reply, input } of reads.retrieved(created)) {
    const step = retrievedStep(reply, input);
    made.set(entry, [{ ...step, turn: step.turn && { ...step.turn, entry } }]);
  }
  const steps = [...made].flatMap(([entry, own]) => own.map((step) => ({ ...step, entry })));
  resolveReferences(steps, reads.listedItems);
  dropCopies(steps);
  return steps;
}
