// Replies as Anthropic and Gemini write them, and a scripted upstream for each provider.
import { calls } from "../replies.ts";
import { sendFrames, sendJson } from "../upstream.ts";

const words = (text) => text.split(/(?<= )/);

export const messageOf = (content) => ({
  id: `msg_${content.length}`,
  type: "message",
  role: "assistant",
  model: "claude-sonnet-4-5",
  content,
  stop_reason: content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn",
  stop_sequence: null,
  usage: { input_tokens: 5, cache_creation_input_tokens: 20, cache_read_input_tokens: 100, output_tokens: 7 },
});

function blockEvents(block, index, split) {
  const deltas = (type, field, text) => split(text).map((piece) => ({ type, [field]: piece }));
  const [start, pieces] =
    block.type === "text"
      ? [{ text: "" }, deltas("text_delta", "text", block.text)]
      : block.type === "thinking"
        ? [
            { thinking: "", signature: "" },
            [
              ...deltas("thinking_delta", "thinking", block.thinking),
              { type: "signature_delta", signature: block.signature },
            ],
          ]
        : [{ input: {} }, deltas("input_json_delta", "partial_json", JSON.stringify(block.input))];
  return [
    { type: "content_block_start", index, content_block: { ...block, ...start } },
    ...pieces.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

export const namedFrame = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;

export function messageFrames({ content, stop_reason, usage, ...message }, split = words) {
  const begun = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
  return [
    { type: "message_start", message: begun },
    { type: "ping" },
    ...content.flatMap((block, index) => blockEvents(block, index, split)),
    {
      type: "message_delta",
      delta: { stop_reason, stop_sequence: null },
      usage: { output_tokens: usage.output_tokens },
    },
    { type: "message_stop" },
  ].map(namedFrame);
}

export const contentOf = (parts) => ({
  candidates: [{ content: { role: "model", parts }, finishReason: "STOP", index: 0 }],
  usageMetadata: {
    promptTokenCount: 125,
    cachedContentTokenCount: 100,
    candidatesTokenCount: 4,
    thoughtsTokenCount: 3,
    totalTokenCount: 132,
  },
  modelVersion: "gemini-2.5-flash",
  responseId: `r${parts.length}`,
});

export const chunkFrame = (chunk) => `data: ${JSON.stringify(chunk)}\r\n\r\n`;

export function contentFrames({ candidates: [{ content, ...ending }], ...rest }, split = words) {
  const pieces = content.parts.flatMap((part) =>
    part.text ? split(part.text).map((text) => ({ ...part, text })) : [part],
  );
  return pieces.map((part, at) => {
    const candidate = {
      content: { role: "model", parts: [part] },
      index: 0,
      ...(at === pieces.length - 1 && ending),
    };
    return chunkFrame({ candidates: [candidate], ...rest });
  });
}

export function sendMessage({ body, response }, content) {
  const message = messageOf(content);
  if (body.stream) sendFrames(response, messageFrames(message));
  else sendJson(response, message);
}

export function sendContent({ path, response }, parts) {
  if (path.includes(":stream")) sendFrames(response, contentFrames(contentOf(parts)));
  else sendJson(response, contentOf(parts));
}

export const SIGNATURE = "Cr4B+2lnbmF0dXJl/w==";

/** For `upstream()`: any provider's model, which asks for the weather in Oslo and then reports it. */
export function weatherScript(call) {
  const forecast = /sunny|rainy/.exec(call.bytes.toString())?.[0];
  const [text, input] = [`It is ${forecast} in Oslo.`, { city: "Oslo" }];
  if (call.path.endsWith("/messages")) {
    const thought = { type: "thinking", thinking: "I need the weather.", signature: SIGNATURE };
    const use = { type: "tool_use", id: "toolu_1", name: "weather", input };
    return sendMessage(call, forecast ? [{ type: "text", text }] : [thought, use]);
  }
  if (call.path.includes(":")) {
    const use = { functionCall: { name: "weather", args: input }, thoughtSignature: SIGNATURE };
    return sendContent(call, forecast ? [{ text }] : [{ text: "I need the weather.", thought: true }, use]);
  }
  return forecast ? text : [calls("weather", input)];
}
