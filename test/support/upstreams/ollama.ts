// Replies as Ollama writes them, and a scripted server.
import { sendJson } from "../upstream.ts";

const words = (text) => text.split(/(?<= )/);
const HEAD = { model: "llama3.2", created_at: "2026-08-07T06:08:09.335586Z" };

export const chatOf = (message) => ({
  ...HEAD,
  message: { role: "assistant", content: "", ...message },
  done: true,
  done_reason: "stop",
  prompt_eval_count: 26,
  eval_count: 7,
});

export const lineOf = (value) => `${JSON.stringify(value)}\n`;

export function chatLines({ message: { content, tool_calls }, ...ending }, split = words) {
  const pieces = [
    ...(content ? split(content) : []).map((piece) => ({ content: piece })),
    ...(tool_calls ? [{ content: "", tool_calls }] : []),
  ];
  return [
    ...pieces.map((piece) => ({ ...HEAD, message: { role: "assistant", ...piece }, done: false })),
    { ...ending, message: { role: "assistant", content: "" } },
  ].map(lineOf);
}

export function sendLines(response, lines) {
  response.writeHead(200, { "content-type": "application/x-ndjson" });
  for (const line of lines) response.write(line);
  response.end();
}

export function sendChat({ body, response }, message) {
  if (body.stream === false) sendJson(response, chatOf(message));
  else sendLines(response, chatLines(chatOf(message)));
}

/** For `upstream()`: a model that asks for the weather in Oslo and then reports it. */
export function ollamaWeather(call) {
  const forecast = /sunny|rainy/.exec(call.bytes.toString())?.[0];
  const use = {
    id: `call_${call.number}`,
    function: { index: 0, name: "weather", arguments: { city: "Oslo" } },
  };
  sendChat(call, forecast ? { content: `It is ${forecast} in Oslo.` } : { tool_calls: [use] });
}
