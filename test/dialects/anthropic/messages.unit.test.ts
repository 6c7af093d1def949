import { expect, test } from "vitest";
import { jsonResponse } from "../../../src/core/http/exchange.ts";
import { anthropic } from "../../../src/dialects/anthropic/index.ts";
import { identifyRequest } from "../../../src/matching/identity.ts";
import { API_KEY, everythingIn, proxy, temporaryDir, upstream } from "../../support/setting.ts";
import {
  messageFrames,
  messageOf,
  namedFrame,
  SIGNATURE,
  sendMessage,
} from "../../support/upstreams/providers.ts";

const requestOf = (body, path = "/v1/messages") => ({ method: "POST", path, body: { model: "m", ...body } });
const stemOf = async (...given) => (await identifyRequest(requestOf(...given), anthropic, {})).stem;
const streamOf = (body) => ({ status: 200, headers: { "content-type": "text/event-stream" }, body });
const asking = (content) => ({ messages: [{ role: "user", content }] });

test("ids, the order of parallel results, cache hints and labels are no part of the key", async () => {
  const loop = ([a, b], order, extra) => ({
    messages: [
      { role: "assistant", content: [a, b].map((id, input) => ({ type: "tool_use", id, name: "t", input })) },
      {
        role: "user",
        content: order.map(([tool_use_id, content]) => ({
          type: "tool_result",
          tool_use_id,
          content,
          ...extra,
        })),
      },
    ],
    metadata: extra && { user_id: "u" },
  });
  const stem = await stemOf(loop("ab", ["a1", "b2"]));
  expect(await stemOf(loop("xy", ["y2", "x1"], { cache_control: { type: "ephemeral" } }))).toBe(stem);
  expect(await stemOf(loop("ab", ["a2", "b1"]))).not.toBe(stem);
  expect(await stemOf(asking("Hi"))).toBe(await stemOf(asking([{ type: "text", text: "Hi" }])));
});

test("an MCP server's token is in neither the key nor the file, in a batch too", async () => {
  const params = (authorization_token) => ({
    ...asking("Hi"),
    mcp_servers: [{ name: "s", authorization_token }],
  });
  const batch = (token) => ({ requests: [{ custom_id: "1", params: params(token) }] });
  const [dir, api] = [temporaryDir(), await upstream((call) => sendMessage(call, []))];
  const [live, strict] = [await proxy({ dir, upstream: api.url }), await proxy({ dir })];
  for (const [path, body] of [
    ["/messages", params],
    ["/messages/batches", batch],
  ]) {
    await live.post(body("opensesame"), { path });
    expect((await strict.post(body(), { path })).headers.get("x-respool")).toBe("replayed");
  }
  expect(everythingIn(dir)).not.toContain("opensesame");
});

test("an error in mid-stream is no answer, unless the request is to blame", () => {
  const begun = messageFrames(messageOf([{ type: "text", text: "One two" }])).slice(0, 4);
  const outcomeAfter = (type) =>
    anthropic.replies.outcome(
      streamOf([...begun, namedFrame({ type: "error", error: { type, message: "No" } })]),
    );
  expect(["overloaded_error", "api_error", "invalid_request_error"].map(outcomeAfter)).toEqual([
    "transient",
    "transient",
    "answer",
  ]);
});

test("a turn has its thinking, server tools, citations and cached tokens", () => {
  const reply = messageOf([
    { type: "thinking", thinking: "Search.", signature: SIGNATURE },
    { type: "server_tool_use", id: "s1", name: "web_search", input: { query: "q" } },
    { type: "web_search_tool_result", tool_use_id: "s1", content: { type: "web_search_tool_result_error" } },
    { type: "text", text: "It is " },
    { type: "text", text: "so", citations: [{ url: "https://example.test" }] },
  ]);
  const response = jsonResponse(200, { ...reply, stop_reason: "max_tokens" });
  expect(
    anthropic.reader.readTurn({ request: requestOf({ system: "Be brief", ...asking("Hi") }), response }),
  ).toMatchObject({
    turn: {
      instructions: "Be brief",
      status: "incomplete",
      usage: { inputTokens: 125, cachedTokens: 100, outputTokens: 7, totalTokens: 132 },
    },
    output: [
      { kind: "reasoning", text: "Search.", encrypted: true },
      { kind: "call", tool: "hosted", name: "web_search", callId: "s1", arguments: '{"query":"q"}' },
      { kind: "result", callId: "s1", raw: { status: "failed" } },
      {
        parts: [
          { text: "It is so", annotations: [{ url: "https://example.test", start_index: 6, end_index: 8 }] },
        ],
      },
    ],
  });
});

test("today's value appears across deltas and in a tool's input, and signed thinking stays as it was", async () => {
  const content = (day) => [
    { type: "thinking", thinking: "It is 1 March 2026", signature: SIGNATURE },
    { type: "text", text: `It is ${day} now` },
    { type: "tool_use", id: "t", name: "book", input: { day } },
  ];
  const api = await upstream((call) => sendMessage(call, content("1 March 2026")));
  const settings = { dir: temporaryDir(), variables: { today: "date" } };
  const ask = async (day, options) =>
    (await proxy({ ...settings, ...options })).post(
      { ...asking(`Today: ${day}`), stream: true },
      { path: "/messages" },
    );
  await (await ask("1 March 2026", { upstream: api.url })).text();
  const frames = (await (await ask("22 June 2027")).text()).split(/(?<=\n\n)/);
  expect(anthropic.reader.fold(streamOf(frames)).content).toEqual(content("22 June 2027"));
});

test("a key that a tool calls its signature is redacted, and a real signature is left whole", async () => {
  const signature = `${"Cr4B".repeat(9)}+AKIAIOSFODNN7EXAMPLE=`;
  const content = [
    { type: "thinking", thinking: "", signature },
    { type: "tool_use", id: "t", name: "sign", input: { signature: API_KEY } },
  ];
  const [dir, api] = [temporaryDir(), await upstream((call) => sendMessage(call, content))];
  await (await proxy({ dir, upstream: api.url })).post(asking("Hi"), { path: "/messages" });
  expect(everythingIn(dir)).toContain(signature);
  expect(everythingIn(dir)).not.toContain(API_KEY);
});
