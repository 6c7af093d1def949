// Entries made in memory, for tests of what is built from recordings.
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { sessionOf } from "../../src/transcript/session.ts";
import { chunkFramesFor, completionFor, responseFor, says } from "./replies.ts";

let clock = Date.UTC(2026, 0, 1);

function heading(durationMs) {
  clock += 1000;
  return { respool: 1, summary: {}, session: "test", recordedAt: new Date(clock).toISOString(), durationMs };
}

/** `reply` is a JSON value, or a list of stream frames. */
export function exchange(method, target, body, reply, status = 200) {
  const [path, query] = target.split("?");
  const response = Array.isArray(reply)
    ? {
        status,
        headers: { "content-type": "text/event-stream" },
        body: reply,
        times: reply.map((_, at) => 40 + at),
      }
    : jsonResponse(status, reply);
  const request = { method, path: `/v1${path}`, query, body };
  return { recording: { ...heading(100), kind: "http", request, response } };
}

const asItems = (answer) => [answer].flat().map((item) => (typeof item === "string" ? says(item) : item));

/** A Responses call. The entry also has the reply's `id` and `output`, for the next request to use. */
export function turn(request, answer, fields = {}) {
  const body = { model: "gpt-5", ...request };
  const reply = { ...responseFor(body, asItems(answer)), ...fields };
  return { ...exchange("POST", "/responses", body, reply), id: reply.id, output: reply.output, reply };
}

/** A chat call. The entry also has the reply's `message`. */
export function chatTurn(request, answer) {
  const body = { model: "gpt-5", ...request };
  const reply = completionFor(body, asItems(answer));
  const entry = exchange("POST", "/chat/completions", body, body.stream ? chunkFramesFor(reply) : reply);
  return { ...entry, message: reply.choices[0].message };
}

export const toolRun = (toolName, input, result) => ({
  recording: { ...heading(25), kind: "tool", toolName, input, ...result },
});

export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });
export const resultOf = (call, output) => ({ type: "function_call_output", call_id: call.call_id, output });

export const conversationsOf = (...entries) => sessionOf("test", entries).conversations;

/** One short line for each item. */
export const outline = ({ items }) =>
  items.map((item) => {
    if (item.kind === "message") return `${item.role}: ${item.text}`;
    if (item.kind === "call") return `call: ${item.name}`;
    return item.kind === "result" ? `result: ${item.text}` : item.type;
  });

export const outlinesOf = (...entries) => conversationsOf(...entries).map(outline);
