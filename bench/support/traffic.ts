// Made-up traffic in the shapes of an agent's.

import { says } from "../../test/support/replies.ts";
import { sendJson, startUpstream } from "../../test/support/upstream.ts";
import { sendMessage } from "../../test/support/upstreams/providers.ts";

const WORDS =
  'the order was shipped from our warehouse on Monday and "express" delivery should take 3 days, but customs asked for a form.\nPlease check status refund invoice address parcel'.split(
    " ",
  );

export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export function prose(length, seed = 1) {
  const random = seededRandom(seed);
  let text = "";
  while (text.length < length) text += `${WORDS[Math.floor(random() * WORDS.length)]} `;
  return text.slice(0, length);
}

/** Of one width, because aimock matches by substring. The reply repeats it, so a wrong match shows. */
export const markerOf = (index) => `case${String(index).padStart(6, "0")}`;

const tool = (name) => ({
  type: "function",
  name,
  description: prose(120),
  strict: true,
  parameters: {
    type: "object",
    properties: { id: { type: "string", description: prose(40) }, verbose: { type: "boolean" } },
    required: ["id", "verbose"],
    additionalProperties: false,
  },
});
const SETTINGS = { model: "gpt-5-mini", instructions: prose(1100), tools: [tool("look_up"), tool("refund")] };

/** One round of an agent, about 2 KB: a question, a call, its result and an answer. */
export const roundOf = (turn) => [
  { role: "user", content: prose(150, turn) },
  {
    type: "function_call",
    id: `fc_${markerOf(turn)}`,
    call_id: `call_${markerOf(turn)}`,
    name: "look_up",
    arguments: `{"id":"${turn}","verbose":true}`,
  },
  {
    type: "function_call_output",
    call_id: `call_${markerOf(turn)}`,
    output: JSON.stringify({ turn, notes: prose(1050, turn) }),
  },
  { ...says(prose(350, turn)), id: `msg_${markerOf(turn)}` },
];

/** About 2 KB, plus 2 KB for each round of `history`. */
export function callFor(index, { history = [], content, ...more } = {}) {
  const marker = markerOf(index);
  const question = { role: "user", content: content ?? `${marker}: where is my order?` };
  return {
    marker,
    body: Buffer.from(JSON.stringify({ ...SETTINGS, input: [...history, question], ...more })),
  };
}

const ANTHROPIC_PATH = "/v1/messages";
export const MCP_PATH = "/mcp/orders";

/** The same call in the form of Anthropic's API. */
export function messageCallFor(index) {
  const { marker, body } = callFor(index);
  const { instructions, tools, input } = JSON.parse(body);
  const request = {
    model: "claude-sonnet-4-5",
    max_tokens: 1024,
    system: instructions,
    tools: tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: parameters,
    })),
    messages: input,
  };
  const headers = { "anthropic-version": "2023-06-01", "x-api-key": `sk-ant-${"B3nchK3y".repeat(12)}` };
  return { marker, path: ANTHROPIC_PATH, headers, body: Buffer.from(JSON.stringify(request)) };
}

/** A tool's call to an MCP server that keeps no session. */
export function mcpCallFor(index) {
  const marker = markerOf(index);
  const params = { name: "look_up", arguments: { question: `${marker}: where is my order?` } };
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
  const headers = { accept: "application/json, text/event-stream" };
  return { marker, path: MCP_PATH, headers, body: Buffer.from(JSON.stringify(request)) };
}

// A stream has 7 events beside its deltas of 5 characters.
export const answerTo = (marker, events = 87) => `${marker} ${prose((events - 7) * 5 - 11)}`;

export const startModel = (events) =>
  startUpstream((call) => {
    const text = answerTo(/(case\d+): where/.exec(call.bytes.toString())?.[1] ?? markerOf(0), events);
    const content = [{ type: "text", text }];
    if (call.path === ANTHROPIC_PATH) return sendMessage(call, content);
    if (call.path !== MCP_PATH) return text;
    sendJson(call.response, { jsonrpc: "2.0", id: call.body.id, result: { content } });
  });
