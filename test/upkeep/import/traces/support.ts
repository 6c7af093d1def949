import { toEvaluationRows } from "../../../../src/evals/index.ts";
import { loadSession } from "../../../../src/index.ts";

export const sessionIn = (dir) => loadSession("default", { dir });
export const rowsIn = (dir) => toEvaluationRows(sessionIn(dir));

/** Each conversation as lines such as `user: Hi`. */
export const dialoguesIn = (dir) =>
  sessionIn(dir).conversations.map(({ items }) =>
    items.map((item) =>
      item.kind === "call"
        ? `call: ${item.name} ${item.arguments}`
        : `${item.role ?? item.kind}: ${item.text}`,
    ),
  );

export const said = (role, content) => ({ role, parts: [{ type: "text", content }] });
export const called = (id, name, given) => ({
  role: "assistant",
  parts: [{ type: "tool_call", id, name, arguments: given }],
});
export const returned = (id, response) => ({
  role: "tool",
  parts: [{ type: "tool_call_response", id, response }],
});

let count = 0;

/** A dumped span, which begins after all that were made before it. */
export function span(attributes, more = {}) {
  const start = 1_780_000_000_000 + ++count * 1000;
  return {
    name: "span",
    trace_id: "a".repeat(32),
    span_id: count.toString(16).padStart(16, "0"),
    start_time: `${start}000000`,
    end_time: `${start + 500}000000`,
    attributes,
    ...more,
  };
}

/** A model call in the GenAI conventions. */
export const chatSpan = (input, output, attributes = {}, more = {}) =>
  span(
    {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "gpt-5",
      "gen_ai.input.messages": input && JSON.stringify(input),
      "gen_ai.output.messages": output && JSON.stringify([output]),
      "gen_ai.usage.input_tokens": 7,
      "gen_ai.usage.output_tokens": 3,
      ...attributes,
    },
    more,
  );
