import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { OpenAIResponsesAdapter } from "../../src/evals/index.ts";
import { recorded, resultFor, WEATHER_TOOL } from "../support/conversations.ts";
import { liveProvider, setEnvironment } from "../support/evaluation.ts";
import { calls, responseFor, says } from "../support/replies.ts";
import { API_KEY, proxy } from "../support/setting.ts";
import { sendError, sendJson } from "../support/upstream.ts";

const fetchRows = (responseIds, options) =>
  new OpenAIResponsesAdapter(options).getEvaluationRows({ responseIds });
const offline = async (dir) => ({ baseURL: (await proxy({ dir })).url });
const question = {
  id: "msg_1",
  type: "message",
  role: "user",
  content: [{ type: "input_text", text: "Hi" }],
};

/** An OpenAI that holds `fields` under every id, after `before` has had its say. */
const storing = (fields, items = [question], before = () => {}) =>
  liveProvider(async (call) => {
    await before(call);
    const { path, response } = call;
    if (response.headersSent) return;
    if (path.endsWith("/input_items"))
      return sendJson(response, { object: "list", data: items.toReversed(), has_more: false });
    sendJson(response, {
      ...responseFor({ model: "m" }, [says("Hello")]),
      id: path.split("/").at(-1),
      ...fields,
    });
  });

test("tool calls and their results are included, the response's own calls too", async () => {
  const [first, second] = [
    calls("get_weather", { location: "Oslo" }),
    calls("get_weather", { location: "Rome" }),
  ];
  await storing({ tools: [WEATHER_TOOL], output: [second] }, [
    question,
    says("Let me see."),
    first,
    resultFor(first, "rain"),
  ]);
  const [row] = await fetchRows(["resp_with_tools"]);
  expect(row.tools).toHaveLength(1);
  expect(
    row.messages.map(({ role, content, tool_calls }) => [role, content, tool_calls?.map(({ id }) => id)]),
  ).toEqual([
    ["user", "Hi", undefined],
    ["assistant", "Let me see.", [first.call_id]],
    ["tool", "rain", undefined],
    ["assistant", "", [second.call_id]],
  ]);
});

test("a tool's schema takes the chat format, with strict", async () => {
  await storing({ tools: [WEATHER_TOOL] });
  const { name, description, parameters } = WEATHER_TOOL;
  expect((await fetchRows(["resp_1"]))[0].tools).toEqual([
    { type: "function", function: { name, description, parameters, strict: true } },
  ]);
});

test("the completion parameters and the usage are preserved", async () => {
  const params = {
    model: "gpt-5",
    temperature: 0.3,
    max_output_tokens: 800,
    max_tool_calls: 4,
    parallel_tool_calls: false,
    reasoning: { effort: "high", summary: "detailed" },
    top_logprobs: 0,
    truncation: null,
    top_p: 0.8,
  };
  await storing({ ...params, usage: { input_tokens: 3, output_tokens: 4, total_tokens: 7 } });
  const [row] = await fetchRows(["resp_1"]);
  expect(row.input_metadata.completion_params).toEqual(params);
  expect(row.execution_metadata.usage).toEqual({ prompt_tokens: 3, completion_tokens: 4, total_tokens: 7 });
});

test.each([
  ["Be kind.", ["Be kind."]],
  [
    [
      { role: "developer", content: [{ type: "input_text", text: "One." }] },
      { role: "system", content: "Two." },
    ],
    ["One.", "Two."],
  ],
])("instructions become system messages (%#)", async (instructions, texts) => {
  await storing({ instructions });
  const [{ messages }] = await fetchRows(["resp_1"]);
  expect(messages.slice(0, -2)).toEqual(texts.map((content) => ({ role: "system", content })));
});

test("a hosted tool's results are asked for when the response leaves them out", async () => {
  const search = { id: "fs_1", type: "file_search_call", status: "completed", results: null };
  await storing({ output: [search] }, [question], ({ url }) => {
    if (url.includes("file_search_call.results")) search.results = [{ text: "Found" }];
  });
  expect((await fetchRows(["resp_1"]))[0].messages.at(-1).content).toBe('[{"text":"Found"}]');
});

test("rows keep the order of the ids, with a bounded number fetched at once", async () => {
  const load = { now: 0, peak: 0 };
  const { requests } = await storing({}, [question], async ({ path }) => {
    load.peak = Math.max(load.peak, ++load.now);
    await sleep(path.includes("resp_a") ? 40 : 5);
    load.now--;
  });
  setEnvironment({ OPENAI_API_KEY: API_KEY });
  const ids = ["resp_a", "resp_b", "resp_c", "resp_a", "resp_d"];
  expect((await fetchRows(ids, { maxConcurrency: 2 })).map((row) => row.input_metadata.row_id)).toEqual(ids);
  expect(load.peak).toBeLessThanOrEqual(2);
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(Array(8).fill(`Bearer ${API_KEY}`));
});

test("the id that failed is named", async () => {
  await storing({}, [question], ({ path, response }) => path.includes("resp_b") && sendError(response, 404));
  await expect(fetchRows(["resp_a", "resp_b"])).rejects.toThrow(
    /Cannot fetch response resp_b: 404.*store: false/,
  );
  await expect(fetchRows("resp_a")).rejects.toThrow("responseIds");
});

test("offline and with no key, a chain longer than a page gives the same row as its recordings", async () => {
  const image = { role: "user", content: [{ type: "input_image", image_url: "data:image/png;base64,AAAA" }] };
  const input = [image, ...Array.from({ length: 230 }, (_, n) => ({ role: "user", content: `Line ${n}` }))];
  const call = calls("get_weather");
  const { dir, rows, result } = await recorded([call, "Rain."], async (openai) => {
    const shared = { model: "m", instructions: "Be brief.", tools: [WEATHER_TOOL] };
    const { id } = await openai.responses.create({ ...shared, input });
    return openai.responses.create({ ...shared, previous_response_id: id, input: [resultFor(call, "rain")] });
  });
  const fetched = await fetchRows([result.id], await offline(dir));
  expect(fetched[0].messages).toHaveLength(235);
  // The API does not tell how long a response took, or what earlier ones used.
  delete rows[0].execution_metadata.extra;
  delete rows[0].execution_metadata.duration_seconds;
  delete rows[0].input_metadata.session_data.session;
  delete rows[0].input_metadata.session_data.answers;
  expect(fetched).toEqual(rows);
});

test("a response in a stored conversation gets the turns before it, and none after", async () => {
  const conversation = { id: "conv_1", object: "conversation" };
  const script = (call) => {
    if (call.path.endsWith("/conversations")) return sendJson(call.response, conversation);
    sendJson(call.response, { ...responseFor(call.body, [says(`Re ${call.body.input}`)]), conversation });
  };
  const { dir, result } = await recorded(script, async (openai) => {
    const ids = [(await openai.conversations.create()).id];
    for (const input of ["A", "B", "C"])
      ids.push((await openai.responses.create({ model: "m", conversation: ids[0], input })).id);
    return ids;
  });
  const [{ messages }] = await fetchRows([result[2]], await offline(dir));
  expect(messages.map(({ content }) => content)).toEqual(["A", "Re A", "B", "Re B"]);
});
