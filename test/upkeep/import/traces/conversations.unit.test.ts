import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { describeImport } from "../../../../src/upkeep/import/describe.ts";
import { trafficDir } from "../../../support/real-traffic/traffic.ts";
import { API_KEY, everythingIn } from "../../../support/setting.ts";
import { imported, recordingsOf } from "../support.ts";
import { called, chatSpan, dialoguesIn, returned, rowsIn, said, sessionIn, span } from "./support.ts";

const importedSpans = (spans, options) => imported(JSON.stringify(spans), options);
const [hi, hello] = [said("user", "Hi"), said("assistant", "Hello")];
const GREETING = [["user: Hi", "assistant: Hello"]];

const typed = (value) => {
  if (typeof value === "string") return { stringValue: value };
  return typeof value === "number" ? { intValue: `${value}` } : { kvlistValue: { values: pairs(value) } };
};
const pairs = (object) =>
  Object.entries(object).flatMap(([key, value]) => (value ? { key, value: typed(value) } : []));
const inOtlp = ({ trace_id, span_id, start_time, attributes }) => ({
  scopeSpans: [
    {
      spans: [
        { traceId: trace_id, spanId: span_id, startTimeUnixNano: start_time, attributes: pairs(attributes) },
      ],
    },
  ],
});

describe("framings", () => {
  const one = chatSpan([hi], hello);
  const otlp = JSON.stringify({ resourceSpans: [inOtlp(one)] });
  const observation = { id: "o", type: "GENERATION", model: "gpt-5" };
  const content = { input: JSON.stringify([{ role: "user", content: "Hi" }]), output: "Hello" };

  test.each([
    ["one OTLP document", otlp],
    ["a list of them", `[${otlp}]`],
    ["one on each line, twice over", `${otlp}\r\n${otlp}\r\n`],
    ["gzip", gzipSync(otlp)],
    ["a wrapper", `{"data":${otlp}}`],
    ["Tempo's batches", JSON.stringify({ batches: [inOtlp(one)] })],
    [
      "indented dumps, one after another",
      [span({}), one].map((each) => JSON.stringify(each, null, 2)).join("\n"),
    ],
    [
      "a Langfuse download",
      JSON.stringify({
        trace: {},
        observations: [{ ...observation, traceId: "t", ...content, input: JSON.stringify(content.input) }],
      }),
    ],
    [
      "Langfuse's bulk rows",
      JSON.stringify({ ...observation, trace_id: "t", start_time: "2026-01-02 03:04:05.678", ...content }),
    ],
  ])("%s is read", async (_name, file) => {
    expect(dialoguesIn((await imported(file)).dir)).toEqual(GREETING);
  });

  test("messages in logs join their span from another file, whose ids are base64", async () => {
    const bare = chatSpan();
    const ids = {
      traceId: Buffer.from(bare.trace_id, "hex").toString("base64"),
      spanId: Buffer.from(bare.span_id, "hex").toString("base64"),
    };
    const logRecords = [
      { ...ids, eventName: "gen_ai.user.message", body: typed({ content: "Hi" }) },
      {
        ...ids,
        attributes: pairs({ "event.name": "gen_ai.choice" }),
        body: typed({ message: { content: "Hello" } }),
      },
    ];
    const files = [
      { resourceLogs: [{ scopeLogs: [{ logRecords }] }] },
      { resourceSpans: [inOtlp(bare)] },
    ].map((file) => JSON.stringify(file));

    expect(dialoguesIn((await imported(files)).dir)).toEqual(GREETING);
    expect((await imported(files[0])).error).toMatch(/log records but no spans/);
    expect((await imported(files[1])).error).toMatch(/without their messages.*CAPTURE_MESSAGE_CONTENT/);
  });

  test("an answer that is JSON stays an answer, though Langfuse has parsed it", async () => {
    const { dir } = await importedSpans({
      ...observation,
      traceId: "t",
      ...content,
      output: { type: "refund" },
    });

    expect(dialoguesIn(dir)).toEqual([["user: Hi", 'assistant: {"type":"refund"}']]);
  });

  test("an observation's copy without content does not replace it", async () => {
    const bare = { ...observation, traceId: "t" };
    const { dir } = await importedSpans({
      observations: [{ ...bare, ...content }],
      trace: { observations: [bare] },
    });

    expect(dialoguesIn(dir)).toEqual(GREETING);
  });

  test("too many calls are refused before any is read", async () => {
    const spans = Array.from({ length: 50_001 }, (_, id) => ({
      id: `${id}`,
      traceId: "t",
      type: "GENERATION",
    }));

    expect((await importedSpans(spans)).error).toMatch(/model calls are over the limit of 50,000/);
  });

  test.for([
    ["its last line", () => `${otlp}\n${otlp.slice(0, 90)}`, [2]],
    ["its first line", () => `${otlp.slice(91)}\n${otlp}`, [1]],
    ["two lines", () => `${otlp.slice(0, 90)}\r\n\r\n${otlp}\r\n{"a`, [1, 4]],
    ["a character", () => Buffer.from(`${otlp}\n{"é`).subarray(0, -1), [2]],
  ])("a file that is cut in %s gives its whole lines, and names the others", async ([, content, lines]) => {
    expect(await imported([content()])).toMatchObject({ imported: 1, unread: [{ lines }] });
  });

  test("a file without one whole document is refused", async () => {
    expect((await imported(otlp.slice(0, -9))).error).toMatch(/not valid JSON from line 1 on/);
  });

  test("an empty file is named, and does not keep the others out", async () => {
    expect(await imported([`\uFEFF${otlp}\n\uFEFF${otlp}`, ""])).toMatchObject({
      imported: 1,
      unread: [{ file: expect.stringContaining("cassette-1") }],
    });
  });

  test("a cassette whose body has a trace id is still a cassette, and may share a session with traces", async () => {
    const body = { model: "gpt-5", input: "Ping", metadata: { trace_id: "t" } };
    const response = { id: "resp_1", object: "response", status: "completed", output: [] };
    const nock = [
      {
        scope: "https://api.openai.com:443",
        method: "POST",
        path: "/v1/responses",
        body,
        status: 200,
        response,
      },
    ];

    expect(await imported([JSON.stringify(nock), otlp])).toMatchObject({ imported: 2, traces: { calls: 1 } });
  });
});

describe("conversations", () => {
  test("users who all open with Hi stay apart, in whatever order they go on, and their ids reach the rows", async () => {
    const users = [..."abcde"];
    const labels = (user) => ({ "session.id": `s-${user}`, "user.id": user, metadata: '{"plan":"pro"}' });
    const { dir } = await importedSpans(
      [
        chatSpan([hi], undefined, labels("z"), { status: { code: 2, message: "429 Slow down" } }),
        ...users.map((user) => chatSpan([hi], hello, labels(user))),
        ...users.map((user) =>
          chatSpan([hi, hello, said("user", user)], said("assistant", "Bye"), labels(user)),
        ),
      ].reverse(),
    );

    const sessions = sessionIn(dir).conversations.map(({ turns }) =>
      turns.map(({ entry }) => entry.recording.traced.session),
    );
    expect(sessions).toEqual([["s-z"], ...users.map((user) => [`s-${user}`, `s-${user}`])]);
    expect(rowsIn(dir)[1].input_metadata.session_data).toMatchObject({
      session_id: "s-a",
      user: "a",
      metadata: { plan: "pro" },
    });
  });

  test("a longer export adds only its new calls, even where they repeat an old one word for word", async () => {
    const spans = [chatSpan([hi], hello), chatSpan([hi], hello)];
    const { dir } = await importedSpans(spans.slice(0, 1));

    expect(await importedSpans(spans, { dir })).toMatchObject({ imported: 1, unchanged: 1 });
  });

  test("calls that send only their new message chain by conversation id, and a side call stays apart", async () => {
    const id = { "gen_ai.conversation.id": "c" };
    const { dir } = await importedSpans([
      chatSpan([hi], hello, id),
      chatSpan([said("system", "Write a title."), hi], said("assistant", "A greeting"), id),
      chatSpan([said("user", "Bye")], said("assistant", "See you"), id),
    ]);

    expect(dialoguesIn(dir)).toEqual([
      [...GREETING[0], "user: Bye", "assistant: See you"],
      ["user: Hi", "assistant: A greeting"],
    ]);
  });

  test("an agent's span and a framework's repeat of its client's call count once", async () => {
    const agent = chatSpan([hi], hello, { "gen_ai.operation.name": "invoke_agent", "session.id": "s" });
    const outer = chatSpan([hi], hello, {}, { parent_span_id: agent.span_id });
    const { dir } = await importedSpans([
      agent,
      outer,
      chatSpan([hi], hello, {}, { parent_span_id: outer.span_id }),
    ]);

    expect(recordingsOf(dir)).toMatchObject([{ traced: { format: "genai", session: "s" } }]);
  });

  test("a tool's result that no request holds is kept as a tool recording", async () => {
    const ran = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": "refund",
      "gen_ai.tool.call.result": '{"ok":true}',
    };
    const { dir } = await importedSpans([chatSpan([hi], called("c1", "refund", { order: 41 })), span(ran)]);

    expect(sessionIn(dir).conversations[0].toolCalls).toMatchObject([
      { name: "refund", status: "ok", output: { ok: true } },
    ]);
  });
});

describe("what a trace lacks", () => {
  const lacksIn = (dir) => recordingsOf(dir).map(({ traced }) => traced.lacks);

  test("a dropped reply is taken from the next call, and the last one is marked as lost", async () => {
    const dropped = { dropped_attributes_count: 4 };
    const result = await importedSpans([
      chatSpan([hi], undefined, {}, dropped),
      chatSpan([hi, hello, said("user", "Bye")], undefined, {}, dropped),
      chatSpan(),
    ]);

    expect(dialoguesIn(result.dir)).toEqual([[...GREETING[0], "user: Bye"]]);
    expect(lacksIn(result.dir)).toEqual([
      ["attributes", "own-reply"],
      ["attributes", "reply"],
    ]);
    expect(rowsIn(result.dir)[0].rollout_status.message).toMatch(/does not hold its reply/);
    expect(rowsIn(result.dir)[0].input_metadata.session_data.trace_lacks).toEqual([
      "attributes",
      "own-reply",
      "reply",
    ]);
    expect(describeImport(result).join("\n")).toMatch(
      /1 call without the reply, so stored as failed[\s\S]*2 calls with attributes[\s\S]*skipped 1 request whose messages/,
    );
  });

  test("JSON that was cut is not taken for what the user said", async () => {
    const cut = { "gen_ai.input.messages": JSON.stringify([hi]).slice(0, 30) };
    const { dir } = await importedSpans([chatSpan([hi], hello, cut)]);

    expect(dialoguesIn(dir)).toEqual([["assistant: Hello"]]);
    expect(lacksIn(dir)).toEqual([["input", "truncated"]]);
  });

  test("a call that holds only its tool's result gets the history before it, and says so", async () => {
    const { dir } = await importedSpans([
      chatSpan([hi], called("c1", "look", {})),
      chatSpan([returned("c1", "Found")], hello),
    ]);

    expect(dialoguesIn(dir)).toEqual([["user: Hi", "call: look {}", "result: Found", "assistant: Hello"]]);
    expect(lacksIn(dir)).toEqual([["tools"], ["history"]]);
  });
});

describe("what stays off disk", () => {
  test("stack traces and credentials", async () => {
    const message = `Traceback (most recent call last):\n  File "/home/dev/app.py", line 3, in ask\n    call()\nError: 401 Bad key ${API_KEY}\n    at ask (/home/dev/app.js:3:1)`;
    const events = [{ name: "exception", attributes: { "exception.stacktrace": "at /home/dev/app.js" } }];
    const attributes = {
      "ai.request.headers.authorization": "Bearer hunter2hunter2",
      metadata: '{"api_key":"q8Zr2LmX9vTb4KpW"}',
    };
    const { dir } = await importedSpans([
      chatSpan([hi], undefined, attributes, { status: { code: "STATUS_CODE_ERROR", message }, events }),
    ]);

    expect(sessionIn(dir).conversations[0].turns[0].error).toMatchObject({ status: 401 });
    expect(everythingIn(dir)).not.toMatch(new RegExp(`/home/dev|hunter2|q8Zr2|${API_KEY}`));
  });

  test("personal data, unless it is to be kept", async () => {
    const address = "kari@nordmann.no";
    const spans = [
      chatSpan([said("user", `I am ${address}, 4556 7375 8689 9855`)], said("assistant", `Hi ${address}`), {
        "user.id": address,
      }),
    ];

    expect(everythingIn((await importedSpans(spans)).dir)).not.toMatch(/nordmann|7375/);
    expect(everythingIn((await importedSpans(spans, { personalData: "keep" })).dir)).toContain(address);
  });
});

describe.skipIf(!trafficDir)("real traces", () => {
  const folder = join(trafficDir ?? "", "traces");
  const REFUSED = {
    langsmith: /LangSmith's runs/,
    "spans-openinference-claude": /None of its spans is a call/,
  };
  const names = trafficDir ? readdirSync(folder).filter((name) => /-.*\.jsonl?$/.test(name)) : [];

  test.each(names)("%s imports whole, or gets a reason", async (name) => {
    const { dir, error, skipped } = await imported(readFileSync(join(folder, name)));
    const [, reason] = Object.entries(REFUSED).find(([start]) => name.startsWith(start)) ?? [];
    if (reason) return expect(error).toMatch(reason);

    expect({ error, skipped }).toEqual({ skipped: {} });
    for (const { items, unresolved, branch } of sessionIn(dir).conversations)
      expect([items[0].role, items.at(-1).origin, unresolved, branch]).toEqual([
        "user",
        "output",
        [],
        undefined,
      ]);
  });
});
