import { expect, test } from "vitest";
import { proxyBackend } from "../../src/client/find-backend.ts";
import { recordThrown } from "../../src/client/thrown.ts";
import { recordedResponse } from "../../src/core/http/exchange.ts";
import { mayAskAgain } from "../../src/dialects/errors.ts";
import { web } from "../../src/dialects/web/index.ts";
import { interceptor, plainHost } from "../support/intercept.ts";
import { everythingIn, temporaryDir, upstream } from "../support/setting.ts";
import { model, pass } from "../support/state.ts";

/** Calls a tool that would end with `result`, and tells what the app got and whether the tool ran. */
async function callTool(url, result, begun = {}) {
  const backend = proxyBackend(new URL(url).origin);
  const { action, ticket, output, error } = await backend.begin({ name: "lookup", input: 1, ...begun });
  if (action === "replay") return { ran: false, output, error };
  await backend.end({ ticket, ...result });
  return { ran: true, ...result };
}

const remote = { server: "shop", context: {} };
const mcpFailure = (text) => [{ output: { isError: true, content: [{ type: "text", text }] } }, { remote }];
const thrown = (message, more) => [{ error: { message, ...more } }, {}];
const caught = (error) => [{ error: JSON.parse(JSON.stringify(recordThrown(error))) }, {}];
const returned = (output) => [{ output }, {}];
const runOnce = async (dir, mode, result, begun) =>
  (await pass({ dir, mode }, (_openai, { url }) => callTool(url, result, begun))).result;

test.for([
  thrown("connect ECONNREFUSED 127.0.0.1:5432"),
  thrown("", { type: "AggregateError", fields: { code: "ECONNREFUSED" } }),
  thrown("fetch failed", { type: "TypeError" }),
  thrown("", { type: "ReadTimeout", module: "httpx" }),
  thrown("<urlopen error [Errno 111] Connection refused>"),
  thrown("The lookup failed.", { fields: { status: 503 } }),
  thrown("", { type: "ReadError", module: "httpx" }),
  thrown("All connection attempts failed"),
  thrown("Request failed with status code 500"),
  thrown("401 Client Error: Unauthorized for url: https://shop.test"),
  thrown("Bad credentials", { fields: { status: 401 } }),
  caught(AbortSignal.abort().reason),
  caught(new Error("No luck.", { cause: new Error("", { cause: { code: "UND_ERR_SOCKET" } }) })),
  caught(Object.assign(new Error("No luck."), { response: new Response("", { status: 502 }) })),
  returned({ error: "connect ECONNREFUSED 127.0.0.1:5432" }),
  returned("Error: 429 Too Many Requests"),
  returned({ ok: false, status: 503 }),
  mcpFailure("The API returned 429."),
  mcpFailure("Rate limit exceeded"),
  [{ error: { code: -32001, message: "No." } }, { remote }],
  [{ error: { code: -32603, message: "No." } }, { remote: { ...remote, method: "tools/list" } }],
])("a tool is run again until its outage ends: %j", async ([failure, begun]) => {
  const dir = temporaryDir();
  await runOnce(dir, "auto", failure, begun);
  const before = everythingIn(dir);
  expect(await runOnce(dir, "strict", {}, begun)).toMatchObject({ ran: false, ...failure });
  expect(await runOnce(dir, "auto", failure, begun)).toMatchObject({ ran: true });
  expect(everythingIn(dir)).toBe(before);
  expect(await runOnce(dir, "auto", { output: "Found" }, begun)).toMatchObject({ ran: true });
  expect(await runOnce(dir, "auto", {}, begun)).toMatchObject({ ran: false, output: "Found" });
});

test.for([
  thrown("Order 429 is already refunded."),
  thrown("timeout must be a number"),
  thrown("No quota has that name.", { fields: { status: 404 } }),
  thrown("Refunds end at 500 dollars."),
  returned({ error: "No such customer." }),
  returned({ host: "db1", error: "connect ECONNREFUSED" }),
  returned("The log says: connection refused"),
  mcpFailure("No such customer."),
  [{ error: { code: -32603, message: "No such customer." } }, { remote }],
])("any other failure of a tool replays: %j", async ([failure, begun]) => {
  const dir = temporaryDir();
  await runOnce(dir, "auto", failure, begun);
  expect(await runOnce(dir, "auto", {}, begun)).toMatchObject({ ran: false, ...failure });
});

test("under cycle a polled tool gets to its end, and the app's next process replays the polls", async () => {
  await pass({ dir: temporaryDir(), mode: "auto", repeat: "cycle" }, async (_openai, { url }) => {
    for (const caller of ["first", "second"])
      for (const output of ["queued", "running", "done"])
        expect(await callTool(url, { output }, { caller })).toMatchObject({
          output,
          ran: caller === "first",
        });
  });
});

test("under cycle an app that stays up and repeats its work does not run its tool again", async () => {
  const options = { dir: temporaryDir(), upstream: (await upstream()).url, repeat: "cycle" };
  await pass(options, async (openai, { url }) => {
    for (const round of [1, 2, 3]) {
      await openai.responses.create({ model, input: "Hi" });
      expect(await callTool(url, { output: round })).toMatchObject({ output: 1 });
    }
  });
});

const restExchange = (status, body, request) => ({
  request: { method: "GET", path: "/jobs/j1", upstream: "https://ci.test", ...request },
  response: recordedResponse(
    status,
    { "content-type": "application/json" },
    Buffer.from(JSON.stringify(body)),
  ),
});

test.for([
  [200, { id: "j1", status: "failed", error: { message: "step timed out" } }, "answer"],
  [200, { status: "failed", error: "step timed out" }, "answer"],
  [200, { status: "failed", error: "rate limit exceeded" }, "transient", { method: "POST" }],
  [200, { ok: false, error: "ratelimited" }, "transient"],
  [200, { jsonrpc: "2.0", id: 1, error: { message: "rate limit exceeded" } }, "transient"],
  [200, { results: [], status: "OVER_QUERY_LIMIT", error_message: "Slow down." }, "transient"],
  [200, { success: false, message: "Service temporarily unavailable" }, "transient"],
  [200, { success: false, message: "No such job." }, "answer"],
  [404, { error: "No such job." }, "answer"],
])("a REST host's %i %j is judged to be %s", ([status, body, outcome, more]) => {
  const { request, response } = restExchange(status, body, more);
  expect(web.replies.outcome(response, request)).toBe(outcome);
});

test("an intercepted host's stored error is asked again only when it is a model's or a read's", () => {
  expect(mayAskAgain(restExchange(404, {}))).toBe(true);
  const asked = (path) => mayAskAgain(restExchange(404, {}, { method: "POST", path, body: { model } }));
  expect([asked("/cars"), asked("/openai/v1/chat/completions")]).toEqual([false, true]);
});

test.for([
  ["is asked again", ["GET"], 200],
  ["stands when the session goes on to create the thing", ["GET", "PUT"], 404],
])("a REST host's 404 to a GET %s", async ([, methods, status]) => {
  const host = await plainHost(({ number, response }) => number === 1 && response.writeHead(404).end());
  const options = { dir: temporaryDir(), mode: "auto", intercept: [host.host] };
  const first = await interceptor(options);
  for (const method of methods) await (await first.fetch(`${host.origin}/cars/1`, { method })).text();
  await first.close();
  const second = await interceptor(options);
  expect((await second.fetch(`${host.origin}/cars/1`)).status).toBe(status);
});
