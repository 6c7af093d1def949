// A call gets its dialect by its shape, at any host. The hosts are scripted.
import { expect, test } from "vitest";
import { toEvaluationRows } from "../../src/evals/index.ts";
import { loadSession } from "../../src/index.ts";
import { describeInterception } from "../../src/upkeep/import/describe.ts";
import { interceptor, plainHost } from "../support/intercept.ts";
import { completionFor, responseFor, says } from "../support/replies.ts";
import { API_KEY, everythingIn, recordingsIn, temporaryDir } from "../support/setting.ts";
import { sendFrames, sendJson } from "../support/upstream.ts";
import { contentOf, messageOf } from "../support/upstreams/providers.ts";
import { imported, recordingsOf } from "../upkeep/import/support.ts";

const model = "llama-3.3-70b-versatile";
const messages = [{ role: "user", content: "Weather?" }];
const chat = { model, messages };
const completion = completionFor(chat, [says("Sunny.")]);
const rowsIn = (dir) => toEvaluationRows(loadSession("default", { dir }));

const post = (proxy, url, body, headers) =>
  proxy.fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

const har = (...calls) =>
  JSON.stringify({
    log: {
      entries: calls.map(({ url, body, reply, headers = {} }) => ({
        request: {
          method: body ? "POST" : "GET",
          url,
          headers: Object.entries({ ...(body && { "content-type": "application/json" }), ...headers }).map(
            ([name, value]) => ({ name, value }),
          ),
          postData: body && { mimeType: "application/json", text: JSON.stringify(body) },
        },
        response: {
          status: 200,
          headers: [],
          content: { mimeType: "application/json", text: JSON.stringify(reply) },
        },
      })),
    },
  });

const CALLS = [
  ["/chat/completions", chat, completion],
  ["/gw/acct_17/groq/v1/chat/completions", chat, completion],
  ["/api/v3/responses", { model, input: "Weather?" }, responseFor(chat, [says("Sunny.")])],
  ["/anthropic/v1/messages", { ...chat, max_tokens: 9 }, messageOf([{ type: "text", text: "Sunny." }])],
  [
    "/google/v1beta/models/gemini-2.5-flash:generateContent?key=AQ.Zx81kPq0Lm3",
    { contents: [{ role: "user", parts: [{ text: "Weather?" }] }] },
    contentOf([{ text: "Sunny." }]),
  ],
  [
    "/llm/api/chat",
    { ...chat, stream: false },
    { model, message: { role: "assistant", content: "Sunny." }, done: true },
  ],
];

test.for(CALLS)(
  "an intercepted call to %s goes where it was sent, gives a row and replays",
  async ([path, body, reply]) => {
    const { origin, host, requests } = await plainHost(({ response }) => sendJson(response, reply));
    const dir = temporaryDir();
    await post(await interceptor({ dir, mode: "auto", intercept: [host] }), origin + path, body).then((got) =>
      got.text(),
    );
    expect(rowsIn(dir)).toMatchObject([{ messages: [...messages, { content: "Sunny." }] }]);
    expect(everythingIn(dir)).not.toContain("Zx81kPq0Lm3");

    const replay = await interceptor({ dir, intercept: [host] });
    const withOtherKey = origin + path.replace("Zx81", "Ab22");
    expect(await (await post(replay, withOtherKey, body, { authorization: "Bearer other" })).json()).toEqual(
      reply,
    );
    expect((await post(replay, `${origin}/elsewhere${path}`, body)).status).toBe(400);
    expect(requests.map(({ url }) => url)).toEqual([path]);
  },
);

test.for(CALLS)(
  "an imported call to %s gives a row, and replays with the line that import prints",
  async ([path, body, reply]) => {
    const url = `https://llm.example:8443${path}`;
    const headers = { authorization: "FILTERED", "x-client": "old" };
    const result = await imported(har({ url, body, reply, headers }));
    expect(rowsIn(result.dir)).toMatchObject([{ messages: [...messages, { content: "Sunny." }] }]);

    const [, list] = /^ {2}intercept: (.*),$/.exec(describeInterception([result]).at(-1));
    const replay = await interceptor({ dir: result.dir, intercept: JSON.parse(list) });
    expect(await (await post(replay, url, body, { authorization: `Bearer ${API_KEY}` })).json()).toEqual(
      reply,
    );
  },
);

test.for([
  ["shop.example", 400],
  ["api.groq.com", 200],
])("another user in a call that was imported from %s gets a %i", async ([host, status]) => {
  const url = `https://${host}/openai/v1/chat/completions`;
  const { dir, intercept } = await imported(har({ url, body: { ...chat, user: "ann" }, reply: completion }));
  const replay = await interceptor({ dir, intercept });
  expect((await post(replay, url, { ...chat, user: "bob" })).status).toBe(status);
});

test("the printed line also serves an app that has the host as its base URL", async () => {
  const base = "https://llm.example/openai/v1";
  const { dir, intercept } = await imported(
    har({ url: `${base}/chat/completions`, body: chat, reply: completion }),
  );
  const options = { dir, intercept, mode: "strict" };
  const byVariable = await interceptor({ ...options, upstream: base });
  expect(await byVariable.openai.chat.completions.create(chat)).toEqual(completion);
  expect(
    await (
      await post(await interceptor({ ...options, upstream: base }), `${base}/chat/completions`, chat)
    ).json(),
  ).toEqual(completion);
});

const REST_CALLS = [
  ["/forms/7/responses", { input: "Yes" }],
  ["/v1/messages", { to: "kim", model: "sms", messages: [{ text: "Hello" }] }],
  ["/courses/3/completions", { model: "online", user: 7 }],
  ["/support/chat/completions", { chat_id: 7 }],
  ["/api/chat", { ...chat, id: "chat-1", trigger: "submit-message" }],
  ["/api/generate", { model: "sdxl", prompt: "A fjord", size: 512 }],
];

test("a REST call with a like path stays a REST call, and only --intercept imports it", async () => {
  const calls = [
    ...REST_CALLS.map(([path, body]) => ({ url: `https://shop.example${path}`, body, reply: { path } })),
    { url: "https://shop.example/orders?page=2", reply: { orders: [] } },
  ].map((call) => ({ ...call, headers: { authorization: "FILTERED" } }));
  expect(await imported(har(...calls))).toMatchObject({ imported: 0, skipped: { otherHost: calls.length } });

  const { dir, intercept } = await imported(har(...calls), { intercept: ["shop.example"] });
  expect(recordingsOf(dir).map(({ request }) => request.path)).toEqual(
    calls.map(({ url }) => new URL(url).pathname),
  );
  expect(rowsIn(dir)).toEqual([]);

  const replay = await interceptor({ dir, intercept });
  const headers = { authorization: `Bearer ${API_KEY}` };
  for (const { url, body, reply } of calls)
    expect(
      await (await (body ? post(replay, url, body, headers) : replay.fetch(url, { headers }))).json(),
    ).toEqual(reply);
});

test("a model's stream that stops between events is not kept at an intercepted host", async () => {
  const begun = 'event: message_start\ndata: {"type":"message_start","message":{}}\n\n';
  const { origin, host } = await plainHost(({ response }) => sendFrames(response, [begun]));
  const dir = temporaryDir();
  const live = await interceptor({ dir, mode: "auto", intercept: [host] });
  await (await post(live, `${origin}/coding/messages`, { ...chat, max_tokens: 9, stream: true })).text();
  await live.close();
  expect(recordingsIn(dir)).toEqual([]);
});

test("a call has the price of the provider whose host it went to, and none at an unknown host", async () => {
  const costAt = async (host) => {
    const { dir } = await imported(
      har({ url: `https://${host}/openai/v1/chat/completions`, body: chat, reply: completion }),
    );
    return rowsIn(dir)[0].execution_metadata.cost_metrics?.total_cost_dollar;
  };
  const { prompt_tokens, completion_tokens } = completion.usage;
  expect(await costAt("api.groq.com")).toBeCloseTo(
    (prompt_tokens * 0.59 + completion_tokens * 0.79) / 1e6,
    10,
  );
  expect(await costAt("llm.example")).toBeUndefined();
});

test("accept keeps an intercepted model's answer when only the instructions have changed", async () => {
  const url = "https://llm.example/chat/completions";
  const told = (content) => ({ model, messages: [{ role: "system", content }, ...messages] });
  const { dir, intercept } = await imported(har({ url, body: told("Be brief."), reply: completion }));
  const accepting = await interceptor({ dir, intercept, mode: "accept" });
  expect(await (await post(accepting, url, told("Be kind."))).json()).toEqual(completion);
});

test("a tool loop whose data a REST host's rules would hide replays as it was recorded", async () => {
  const { origin, host } = await plainHost(({ response, number }) =>
    sendJson(response, messageOf([{ type: "text", text: `Answer ${number}` }])),
  );
  const input = {
    token: "q7Zr2Lm9Xv4Tb8Kd1Wn6Hs3F",
    item_key: "Hs3Fq7Zr2Lm9Xv4Tb8Kd1Wn6",
    password: "Tb8Kd1-Wn6Hs3",
  };
  const history = [
    ...messages,
    { role: "assistant", content: [{ type: "tool_use", id: "toolu_1", name: "look_up", input }] },
    {
      role: "user",
      content: [{ type: "tool_result", tool_use_id: "toolu_1", content: JSON.stringify(input) }],
    },
  ];
  const dir = temporaryDir();
  async function talk(mode) {
    const proxy = await interceptor({ dir, mode, intercept: [host] });
    const replies = [];
    for (const said of [history, [...history, { role: "user", content: Object.values(input).join(" ") }]])
      replies.push(
        await (
          await post(proxy, `${origin}/v1/messages`, {
            model,
            max_tokens: 9,
            messages: said,
            metadata: { key: "Wn6Hs3Fq7Zr2Lm9Xv4Tb8Kd1" },
          })
        ).json(),
      );
    return replies;
  }
  const recorded = await talk("auto");
  expect(await talk("strict")).toEqual(recorded);
  expect(everythingIn(dir)).not.toContain(input.password);
});

test("a secret in the path before the API's own stays off disk", async () => {
  const url = `https://llm.example/${API_KEY}/v1/chat/completions`;
  const { dir, intercept } = await imported(har({ url, body: chat, reply: completion }));
  expect(everythingIn(dir)).not.toContain(API_KEY);
  expect((await post(await interceptor({ dir, intercept }), url, chat)).status).toBe(200);
});
