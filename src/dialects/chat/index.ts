import type { Dialect, Route } from "../../core/dialect.js";
import { asObject, asObjects, asString, isObject, type Json } from "../../core/json/values.js";
import { numberer, sortResults } from "../call-ids.js";
import { openAiCommon, usesRemoteTools, withoutLabels } from "../openai/common.js";
import { respellChat } from "../openai/spellings.js";
import { isWholeStream } from "../openai/streams.js";
import { judgeReply } from "../outcome.js";
import { withModel } from "../styles.js";
import { choiceDeltas, foldChunksOrEvents } from "./stream.js";
import { readChatTurn } from "./turn.js";
import { CHAT, chatWriter } from "./writer.js";

const generates = (route: Route | undefined): boolean =>
  route?.method === "POST" && [CHAT, "/v1/completions"].includes(route.path);

function normaliseMessages(messages: Json[]): Json[] {
  const numberCall = numberer("call");
  const numbered = (holder: Json, field: string): Json => {
    const id = isObject(holder) ? holder[field] : undefined;
    return isObject(holder) && typeof id === "string" ? { ...holder, [field]: numberCall(id) } : holder;
  };
  const paired = messages.map((message) =>
    isObject(message) && Array.isArray(message.tool_calls)
      ? { ...message, tool_calls: message.tool_calls.map((call) => numbered(call, "id")) }
      : numbered(message, "tool_call_id"),
  );
  return sortResults(paired, (message) => (isObject(message) ? asString(message.tool_call_id) : undefined));
}

/** Chat completions, and the text completions that came before them. */
export const chat: Dialect = {
  ...openAiCommon,
  name: "chat",
  claims: ({ path }) => /^\/v1\/(chat\/)?completions(\/|$)/.test(path),
  key: {
    ...openAiCommon.key,
    parts(request) {
      const { path, body } = request;
      if (path !== CHAT || !isObject(body)) return openAiCommon.key.parts(request);
      const { messages } = body;
      return withoutLabels(
        Array.isArray(messages) ? { ...body, messages: normaliseMessages(messages) } : body,
      );
    },
    isToolResult(path, keyed) {
      const [, index] = /^messages\[(\d+)\]\.content\b/.exec(path) ?? [];
      const { role } = asObjects(asObject(keyed)?.messages)[Number(index)] ?? {};
      return role === "tool" || role === "function";
    },
    respell: respellChat,
  },
  text: { ...openAiCommon.text, deltas: choiceDeltas },
  replies: {
    ...openAiCommon.replies,
    outcome: (response, request) =>
      judgeReply(response, request, {
        isWholeStream,
        isAlwaysJson: true,
        // Some gateways wrap their reply, and then it has no such field.
        holdsAnswer: ({ choices }) =>
          !generates(request) || choices === undefined || asObjects(choices).length > 0,
      }),
  },
  reader: {
    ...openAiCommon.reader,
    fold: foldChunksOrEvents,
    readTurn: (exchange) => readChatTurn(exchange, chatWriter.accepts(exchange.request)),
    askAgain(request, model) {
      const { body } = request;
      if (!generates(request) || !isObject(body)) return undefined;
      const unstored = body.store ? { ...body, store: false } : body;
      return { request: withModel(request, model, unstored), usesRemoteTools: usesRemoteTools(body) };
    },
  },
  writer: chatWriter,
};
