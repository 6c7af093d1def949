// Builders for replies in OpenAI's shapes. Ids are random, as the real ones are.
import { randomBytes } from "node:crypto";

export const newId = (prefix) => `${prefix}_${randomBytes(12).toString("hex")}`;

export const says = (text) => ({
  id: newId("msg"),
  type: "message",
  status: "completed",
  role: "assistant",
  content: [{ type: "output_text", text, annotations: [] }],
});

export const calls = (name, args = {}) => ({
  id: newId("fc"),
  type: "function_call",
  status: "completed",
  call_id: newId("call"),
  name,
  arguments: JSON.stringify(args),
});

export const reasons = (text, encrypted = randomBytes(96).toString("base64url")) => ({
  id: newId("rs"),
  type: "reasoning",
  summary: [{ type: "summary_text", text }],
  encrypted_content: encrypted,
});

const tokensIn = (value) => Math.ceil(JSON.stringify(value ?? "").length / 4);

export function responseFor(body, output) {
  const [input_tokens, output_tokens] = [tokensIn([body.instructions, body.input]), tokensIn(output)];
  return {
    id: newId("resp"),
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    status: "completed",
    error: null,
    instructions: body.instructions ?? null,
    model: body.model,
    output,
    previous_response_id: body.previous_response_id ?? null,
    store: body.store ?? true,
    temperature: body.temperature ?? 1,
    tools: body.tools ?? [],
    usage: {
      input_tokens,
      input_tokens_details: { cached_tokens: 0 },
      output_tokens,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: input_tokens + output_tokens,
    },
  };
}

const inFives = (text) => text.match(/.{1,5}/gsu) ?? [];

function eventsOfItem(item, output_index, split) {
  const at = { item_id: item.id, output_index };
  const around = (start, inner) => [
    { type: "response.output_item.added", output_index, item: { ...item, ...start } },
    ...inner,
    { type: "response.output_item.done", output_index, item },
  ];
  if (item.type === "function_call") {
    return around({ status: "in_progress", arguments: "" }, [
      ...split(item.arguments).map((delta) => ({
        type: "response.function_call_arguments.delta",
        ...at,
        delta,
      })),
      { type: "response.function_call_arguments.done", ...at, arguments: item.arguments },
    ]);
  }
  if (item.type !== "message") return around({}, []);
  const parts = item.content.flatMap((part, content_index) => [
    { type: "response.content_part.added", ...at, content_index, part: { ...part, text: "" } },
    ...split(part.text).map((delta) => ({ type: "response.output_text.delta", ...at, content_index, delta })),
    { type: "response.output_text.done", ...at, content_index, text: part.text },
    { type: "response.content_part.done", ...at, content_index, part },
  ]);
  return around({ status: "in_progress", content: [] }, parts);
}

/** The stream that ends in `response`. `split` cuts a text into deltas. */
export function eventsFor(response, split = inFives) {
  const started = { ...response, status: "in_progress", output: [], usage: null };
  return [
    { type: "response.created", response: started },
    ...response.output.flatMap((item, index) => eventsOfItem(item, index, split)),
    { type: "response.completed", response },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}

export const frameOf = (event) =>
  `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;

export function completionFor(body, output) {
  const content = output.flatMap((item) => item.content?.map((part) => part.text) ?? []).join("") || null;
  const tool_calls = output
    .filter((item) => item.type === "function_call")
    .map((call) => ({
      id: call.call_id,
      type: "function",
      function: { name: call.name, arguments: call.arguments },
    }));
  const [prompt_tokens, completion_tokens] = [tokensIn(body.messages), tokensIn(content ?? tool_calls)];
  return {
    id: newId("chatcmpl"),
    object: "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model: body.model,
    choices: [
      {
        index: 0,
        message: { role: "assistant", content, ...(tool_calls.length > 0 && { tool_calls }) },
        finish_reason: tool_calls.length ? "tool_calls" : "stop",
      },
    ],
    usage: { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens },
  };
}

export function chunkFramesFor({ choices: [{ message, finish_reason }], usage, ...rest }, split = inFives) {
  const chunk = (delta, finish = null) => ({
    ...rest,
    object: "chat.completion.chunk",
    choices: [{ index: 0, delta, finish_reason: finish }],
  });
  const chunks = [
    chunk({ role: "assistant" }),
    ...split(message.content ?? "").map((content) => chunk({ content })),
    ...(message.tool_calls ?? []).flatMap((call, index) => [
      chunk({ tool_calls: [{ ...call, index, function: { name: call.function.name, arguments: "" } }] }),
      ...split(call.function.arguments).map((piece) =>
        chunk({ tool_calls: [{ index, function: { arguments: piece } }] }),
      ),
    ]),
    { ...chunk({}, finish_reason), usage },
  ];
  return [...chunks.map(frameOf), "data: [DONE]\n\n"];
}
