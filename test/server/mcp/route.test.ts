import { json } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { connect, httpServer, listening, overHttp, rootOf } from "../../support/mcp/mcp.ts";
import { API_KEY, everythingIn, proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";
import { openStream, sendJson } from "../../support/upstream.ts";

const NEWER = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

const post = (started, body, { name = "weather", headers } = {}) =>
  fetch(`${rootOf(started)}/mcp/${name}`, {
    method: "POST",
    headers,
    body: typeof body === "string" ? body : JSON.stringify({ jsonrpc: "2.0", ...body }),
  });

const callOf = (id, params, meta) => ({
  id,
  method: "tools/call",
  params: { name: "book", arguments: {}, ...params, _meta: { ...NEWER, ...meta } },
});

const frame = (message) => `data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`;

/** A scripted server of the generation that has no sessions. */
async function scripted(answer, settings) {
  const dir = temporaryDir();
  const server = await listening(async (request, response) => answer(await json(request), response, request));
  const start = (mode) => proxy({ dir, mode, mcp: { weather: server.url }, ...settings });
  return { dir, server, start };
}

test("a call that is sent back for input replays with its state untouched, and another answer is a miss", async () => {
  const seen = [];
  const { server, start } = await scripted(({ id, params }, response, { headers }) => {
    seen.push(headers["mcp-name"]);
    const result = params.requestState
      ? { resultType: "complete", content: [{ type: "text", text: "Booked" }] }
      : { resultType: "input_required", requestState: "c3RhdGU=", inputRequests: { sure: {} } };
    sendJson(response, { jsonrpc: "2.0", id, result });
  });
  const book = async (started, id, action) => {
    const send = async (body) => (await post(started, body, { headers: { "mcp-name": "book" } })).json();
    const meta = { "io.modelcontextprotocol/clientInfo": { version: id } };
    const { requestState } = (await send(callOf(id, {}, meta))).result;
    return send(callOf(`${id}-2`, { requestState, inputResponses: { sure: { action } } }, meta));
  };
  const live = await book(await start("auto"), 1, "accept");
  expect([live.result.content, seen]).toEqual([[{ type: "text", text: "Booked" }], ["book", "book"]]);
  server.close();
  expect(await book(await start("strict"), 7, "accept")).toEqual({ ...live, id: "7-2" });
  expect((await book(await start("strict"), 1, "decline")).error.message).toContain(
    "inputResponses.sure.action",
  );
});

test("another tenant's header is a miss, and another credential or request id is none", async () => {
  const { dir, start } = await scripted(({ id }, response) => sendJson(response, { id, result: {} }));
  const ask = async (mode, tenant, other) => {
    const headers = { "x-tenant": tenant, "x-request-id": other, "x-api-key": other };
    return (await post(await start(mode), callOf(1), { headers })).json();
  };
  await ask("auto", "northwind", "1");
  expect(everythingIn(dir)).not.toContain("northwind");
  expect((await ask("strict", "northwind", "2")).result).toEqual({});
  expect((await ask("strict", "contoso", "1")).error.message).toContain("x-tenant");
});

test("offline, a session that recorded no subscription acknowledges one in full, as release 0.2 did", async () => {
  const started = await proxy({ dir: temporaryDir(), mcp: { weather: "http://127.0.0.1:9/mcp" } });
  const notifications = { toolsListChanged: true };
  const reply = await post(started, { id: "s", method: "subscriptions/listen", params: { notifications } });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toMatch(/acknowledged.*"toolsListChanged":true.*subscriptionId":"s"/);
  await reader.cancel();
  expect((await started.close()).problems).toEqual([]);
});

test.each([
  ["tools/call", -32022, 400],
  ["tools/call", -32602, 200],
  ["prompts/list", -32601, 404],
  ["subscriptions/listen", -32601, 404],
])("%s that fails with %i keeps its status %i", async (method, code, status) => {
  const error = { code, message: "No" };
  const { start } = await scripted(({ id }, response) => sendJson(response, { id, error }, status));
  for (const mode of ["auto", "strict"]) {
    const reply = await post(await start(mode), { ...callOf(1), method });
    expect([reply.status, (await reply.json()).error]).toEqual([status, error]);
  }
});

test("wherever a stream stops short of its response, nothing is recorded", async () => {
  let length = 0;
  const whole =
    frame({ method: "notifications/message", params: {} }) + frame({ id: 1, result: { content: [] } });
  const { dir, start } = await scripted((_, response) => {
    openStream(response);
    response.write(whole.slice(0, length), () => (length % 2 ? response.end() : response.destroy()));
  });
  const started = await start("auto");
  const isNoAnswer = fc.asyncProperty(fc.integer({ min: 1, max: whole.length - 1 }), async (cut) => {
    length = cut;
    expect(await (await post(started, callOf(1))).text()).toContain("nothing was recorded");
    expect(recordingsIn(dir)).toEqual([]);
  });
  await fc.assert(isNoAnswer, { seed: 3, numRuns: 25 });
});

test("a key reaches no file, wherever in a call it stands", async () => {
  const { dir, start } = await scripted(({ id, params }, response) => {
    openStream(response);
    response.write(frame({ method: "notifications/message", params: { data: params } }));
    response.end(frame({ id, error: { code: -32602, message: JSON.stringify(params), data: params } }));
  });
  const holder = { [API_KEY]: `use ${API_KEY}` };
  const bodies = [
    callOf(1, { arguments: holder }),
    callOf(2, { inputResponses: holder }),
    callOf(3, {}, holder),
  ];
  for (const mode of ["auto", "strict"]) {
    const started = await start(mode);
    for (const body of bodies) expect(await (await post(started, body)).text()).toContain("-32602");
  }
  expect(recordingsIn(dir)).toHaveLength(3);
  expect(everythingIn(dir).toLowerCase()).not.toContain(API_KEY.slice(8, 24).toLowerCase());
});

test.for([401, 404, 429, 503])("a %i reaches the client as it is, and is not recorded", async (status) => {
  const { dir, start } = await scripted((_, response) =>
    sendJson(response, { error: "Not now" }, status, { "www-authenticate": "Bearer" }),
  );
  const reply = await post(await start("auto"), callOf(1));
  expect([reply.status, reply.headers.get("www-authenticate"), await reply.json()]).toEqual([
    status,
    "Bearer",
    { error: "Not now" },
  ]);
  expect(recordingsIn(dir)).toEqual([]);
});

test("a tool's internal error is recorded", async () => {
  const error = { code: -32603, message: "The database is away" };
  const { dir, start } = await scripted(({ id }, response) => sendJson(response, { id, error }));
  expect((await (await post(await start("auto"), callOf(1))).json()).error).toEqual(error);
  expect(recordingsIn(dir)).toHaveLength(1);
});

test("an integer that would be rounded in the key is refused", async () => {
  const { start } = await scripted(() => {});
  const body = JSON.stringify(callOf(1, { arguments: { n: 0 } })).replace(
    '"n":0',
    '"n":12345678901234567891',
  );
  expect((await (await post(await start("auto"), body)).json()).error.message).toContain("integer too large");
});

test("a batch and an unknown name are refused, and fail the run", async () => {
  const { start } = await scripted(() => {});
  const started = await start("auto");
  const batch = await post(started, JSON.stringify([callOf(1)]));
  expect([batch.status, (await batch.json()).error.message]).toEqual([
    400,
    expect.stringContaining("no batches"),
  ]);
  const unknown = await (await post(started, callOf(1), { name: "constructor" })).json();
  expect(unknown.error.message).toContain("(configured: weather)");
  expect((await started.close()).problems).toHaveLength(2);
});

test("the real session's id reaches neither client nor file, and that session ends with ours", async () => {
  const [dir, server] = [temporaryDir(), await httpServer({ enableJsonResponse: true })];
  const started = await proxy({ dir, mode: "auto", mcp: { weather: server.url } });
  const transports = [overHttp(started), overHttp(started)];
  for (const transport of transports) await (await connect(transport)).call("roll");
  for (const id of server.sessions.keys())
    expect(everythingIn(dir) + transports.map(({ sessionId }) => sessionId)).not.toContain(id);
  await transports[0].terminateSession();
  await vi.waitFor(() => expect(server.sessions.size).toBe(1));
  await started.close();
  expect(server.sessions.size).toBe(0);
});

test("a session that could not be opened late is tried again with the next call", async () => {
  let isDown = false;
  const server = await httpServer({ intercept: (_, response) => isDown && response.writeHead(503).end() });
  const settings = { dir: temporaryDir(), mode: "auto", mcp: { weather: server.url } };
  await connect(overHttp(await proxy(settings)));
  isDown = true;
  const client = await connect(overHttp(await proxy(settings)));
  await expect(client.call("get-weather", { city: "Oslo" })).rejects.toMatchObject({ code: 503 });
  isDown = false;
  expect(await client.call("get-weather", { city: "Oslo" })).toBe("Sunny in Oslo, says here");
});

test("the client's query reaches the server, and it counts, as does a header without x-", async () => {
  const seen = [];
  const { start } = await scripted(({ id }, response, { url }) => {
    seen.push(url);
    sendJson(response, { id, result: {} });
  });
  const ask = async (mode, query, toolsets) =>
    (await post(await start(mode), callOf(1), { name: `weather?${query}`, headers: { toolsets } })).json();
  await ask("auto", "project=one&api_key=a", "all");
  expect(seen).toEqual(["/mcp?project=one&api_key=a"]);
  expect((await ask("strict", "api_key=b&project=one", "all")).result).toEqual({});
  expect((await ask("strict", "project=two", "all")).error.message).toContain("project");
  expect((await ask("strict", "project=one", "none")).error.message).toContain("toolsets");
});

test("a password among the arguments and a token in a text result reach no file", async () => {
  const [password, issued] = ["correct-horse-battery!staple", "Jd5Fy8Gs2Nu6Ke9Wa4Cx7Tb3"];
  const content = [{ type: "text", text: JSON.stringify({ access_token: issued }) }];
  const { dir, start } = await scripted(({ id }, response) =>
    sendJson(response, { id, result: { content } }),
  );
  const signIn = async (started) => {
    const call = async (args) => (await post(started, callOf(1, { arguments: args }))).json();
    const { result } = await call({ login: { password } });
    return call({ token: JSON.parse(result.content[0].text).access_token });
  };
  await signIn(await start("auto"));
  expect(everythingIn(dir)).not.toMatch(new RegExp(`horse|${issued}`));
  expect((await signIn(await start("strict"))).result.content).toHaveLength(1);
});

test("a miss for a new tool names another tool's call as nearest, and not the list of tools", async () => {
  const { start } = await scripted(({ id }, response) =>
    sendJson(response, { jsonrpc: "2.0", id, result: {} }),
  );
  const live = await start("auto");
  await (await post(live, { id: 1, method: "tools/list", params: { _meta: NEWER } })).text();
  await (await post(live, callOf(2, { arguments: { city: "Oslo", nights: 3 } }))).text();
  await live.close();

  const missed = await post(await start("strict"), callOf(1, { name: "cancel" }));
  expect(await missed.text()).toMatch(/Nearest recording: \S*mcp-weather-book\./);
});
