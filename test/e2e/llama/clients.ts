// One small app for each of the server's APIs. `ask` sends a history, and `carryOn` adds a reply and its tool's result.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { MODEL } from "./server.ts";

const name = "weather";
const parameters = {
  type: "object",
  properties: { city: { enum: ["Oslo"] } },
  required: ["city"],
  additionalProperties: false,
};

export const clientsFor = (url, fetch) => ({
  openai: new OpenAI({ baseURL: url, apiKey: "none", maxRetries: 0, fetch }),
  anthropic: new Anthropic({ baseURL: url.replace(/\/v1$/, ""), apiKey: "none", maxRetries: 0, fetch }),
});

export const APIS = {
  chat: {
    ask({ openai: { chat } }, messages, { isStreamed, hasTools, limit = 200 }) {
      const tools = hasTools && { tools: [{ type: "function", function: { name, parameters } }] };
      const body = { model: MODEL, messages, max_tokens: limit, ...tools };
      return isStreamed
        ? chat.completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
        : chat.completions.create(body);
    },
    carryOn: ({ choices: [{ message }] }, content) => [
      message,
      { role: "tool", tool_call_id: message.tool_calls[0].id, content },
    ],
  },
  responses: {
    async ask({ openai: { responses } }, input, { isStreamed, hasTools, limit = 200 }) {
      const tools = hasTools && { tools: [{ type: "function", name, parameters }] };
      const body = { model: MODEL, input, max_output_tokens: limit, ...tools };
      if (!isStreamed) return responses.create(body);
      // The SDK's own helper needs `output_index`, which this server's events lack.
      const events = [];
      for await (const event of await responses.create({ ...body, stream: true })) events.push(event);
      return events.at(-1).response;
    },
    carryOn: ({ output: [call] }, output) => [
      call,
      { type: "function_call_output", call_id: call.call_id, output },
    ],
  },
  messages: {
    ask({ anthropic }, messages, { isStreamed, hasTools, limit = 200 }) {
      const tools = hasTools && { tools: [{ name, input_schema: parameters }] };
      const body = { model: MODEL, messages, max_tokens: limit, ...tools };
      return isStreamed ? anthropic.messages.stream(body).finalMessage() : anthropic.messages.create(body);
    },
    carryOn: ({ content }, result) => [
      { role: "assistant", content },
      { role: "user", content: [{ type: "tool_result", tool_use_id: content.at(-1).id, content: result }] },
    ],
  },
};
