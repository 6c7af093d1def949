import { once } from "node:events";
import { request } from "node:http";
import { expect, test } from "vitest";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

async function ask({ url }, options) {
  const [reply] = await once(request(`${url}/things`, options).end(), "response");
  await reply.toArray();
  return reply;
}

/** The headers of a live reply and of its replay. */
async function liveAndReplayed(script, options) {
  const dir = temporaryDir();
  const live = await upstream(script);
  const first = await ask(await proxy({ dir, upstream: live.url }), options);
  const second = await ask(await proxy({ dir }), options);
  expect([first, second].map(({ headers }) => headers["x-respool"])).toEqual(["recorded", "replayed"]);
  return { headers: [first.headers, second.headers], sent: live.requests[0].headers };
}

test.for([
  [{ "content-length": "1234" }, "1234"],
  [{}, undefined],
])("HEAD has the length that the upstream gave (%j), not 0", async ([length, expected]) => {
  const script = ({ response }) =>
    void response.writeHead(200, { "content-type": "application/json", ...length }).end();
  const { headers } = await liveAndReplayed(script, { method: "HEAD" });
  expect(headers.map((each) => each["content-length"])).toEqual([expected, expected]);
});

test("a 204 has no length", async () => {
  const { headers } = await liveAndReplayed(({ response }) => void response.writeHead(204).end(), {
    method: "DELETE",
  });
  expect(headers.map((each) => each["content-length"])).toEqual([undefined, undefined]);
});

test("Location and x-ratelimit-* replay", async () => {
  const given = { location: "/v1/things/1", "x-ratelimit-remaining-tokens": "99" };
  const { headers } = await liveAndReplayed(({ response }) => sendJson(response, {}, 201, given), {
    method: "POST",
  });
  expect(headers).toMatchObject([given, given]);
});

test("headers that Connection names stop at the proxy, both ways", async () => {
  const hop = { connection: "close, X-Hop", "x-hop": "1", "x-through": "1" };
  const { headers, sent } = await liveAndReplayed(({ response }) => sendJson(response, {}, 200, hop), {
    headers: hop,
  });
  for (const passed of [sent, headers[0]])
    expect([passed["x-hop"], passed["x-through"]]).toEqual([undefined, "1"]);
});
