import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveSettings } from "../../../../src/config/settings.ts";
import { loadSession } from "../../../../src/index.ts";
import { importSession } from "../../../../src/upkeep/import/import-session.ts";
import { proxy, temporaryDir, upstream, writeFiles } from "../../../support/setting.ts";
import { inRun } from "../../../support/stubs.ts";
import { imported, recordingsOf } from "../support.ts";
import { called, chatSpan, returned, said, span } from "./support.ts";

const hi = said("user", "Hi");
const look = { type: "function", name: "look", parameters: { type: "object" } };

async function accepting(spans, options) {
  const { dir } = await imported(JSON.stringify(spans), options);
  const { post } = await proxy({ dir, mode: "accept", ...options });
  const ask = async (body) => (await post({ model: "gpt-5", input: "Hi", ...body })).text();
  return { dir, ask };
}

test("a model's alias is allowed, but another model or another question is a miss", async () => {
  const { ask } = await accepting([
    chatSpan([hi], said("assistant", "Hello"), { "gen_ai.request.model": "gpt-5-2025-08-07" }),
  ]);

  expect(await ask({ model: "gpt-5-mini" })).toContain("No recording matches");
  expect(await ask({ input: "Hey" })).toContain("No recording matches");
  expect(await ask({})).toContain("Hello");
});

test("the accepted copy names what the app has changed", async () => {
  const { ask, dir } = await accepting([
    chatSpan([said("system", "Be kind."), hi], said("assistant", "Hello")),
  ]);
  await ask({ instructions: "Be brief." });

  expect(recordingsOf(dir).flatMap(({ accepted }) => accepted?.changed ?? [])).toEqual([
    "instructions",
    "untraced",
  ]);
});

test("an answer that calls a tool which the app has lost is refused, though the trace has no definitions", async () => {
  const { ask } = await accepting([chatSpan([hi], called("c1", "look", {}))]);

  expect(await ask({})).toMatch(/calls the tool .{1,2}look.{1,2}, which is gone/);
});

test("an answer in prose is refused when the app asks for JSON", async () => {
  const { ask } = await accepting([chatSpan([hi], said("assistant", "Hello"))]);

  expect(await ask({ text: { format: { type: "json_object" } } })).toContain(
    "does not fit the output's schema",
  );
});

test("a call that failed in the trace gives way to its retry", async () => {
  const failed = chatSpan([hi], undefined, {}, { status: { code: 2, message: "503 Busy" } });
  const { ask } = await accepting([failed, chatSpan([hi], said("assistant", "Hello"))]);

  expect(await ask({})).toContain("Hello");
});

test("a failed tool may be worded otherwise, and the history may be left to the provider", async () => {
  const call = called("c1", "look", { a: 1 });
  const ran = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "look",
    "gen_ai.tool.call.id": "c1",
  };
  const { ask } = await accepting([
    chatSpan([hi], call),
    span(ran, { status: { code: 2, message: "No such order" } }),
    chatSpan([hi, call, returned("c1", "TypeError: No such order")], said("assistant", "Sorry")),
  ]);
  const { id } = JSON.parse(await ask({ tools: [look] }));
  const goOn = (output) =>
    ask({
      tools: [look],
      previous_response_id: id,
      input: [{ type: "function_call_output", call_id: "c1", output }],
    });

  expect(await goOn("Order 41 has shipped")).toContain("No recording matches");
  expect(await goOn("The tool said: No such order")).toContain("Sorry");
});

test("today's value of a variable takes the place of the traced one", async () => {
  const options = { variables: { order: /ord-\d+/ } };
  const { ask } = await accepting(
    [chatSpan([said("user", "Where is ord-1?")], said("assistant", "ord-1 is late"))],
    options,
  );

  expect(await ask({ input: "Where is ord-2?" })).toContain("ord-2 is late");
});

test("a traced call's long id keeps its digits in an API that sends arguments as an object", async () => {
  const given = '{"id":9007199254740993}';
  const { dir } = await imported(JSON.stringify([chatSpan([hi], called("c1", "look", given))]));
  const { url } = await proxy({ dir, mode: "accept" });
  const reply = await fetch(url.replace(/\/v1$/, "/u/anthropic/v1/messages"), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({
      model: "gpt-5",
      messages: [{ role: "user", content: "Hi" }],
      tools: [{ name: "look", input_schema: look.parameters }],
    }),
  });

  expect((await reply.text()).replace(/\s/g, "")).toContain(`"input":${given}`);
});

test("users with the same opening get their own answers in turn", async () => {
  const { ask } = await accepting(["First", "Second"].map((text) => chatSpan([hi], said("assistant", text))));

  expect([await ask({}), await ask({})]).toEqual([
    expect.stringContaining("First"),
    expect.stringContaining("Second"),
  ]);
});

/** Imports a conversation of two turns into the session that `inRun` uses. */
async function withTwoTurns() {
  const [folder, dir, hello] = [temporaryDir(), temporaryDir(), said("assistant", "Hello")];
  const spans = [
    chatSpan([hi], hello),
    chatSpan([hi, hello, said("user", "Bye")], said("assistant", "See you")),
  ];
  writeFiles(folder, { "trace.json": JSON.stringify(spans) });
  await importSession("s", [join(folder, "trace.json")], await resolveSettings({ config: false, dir }));
  return dir;
}

const chatWith =
  (model) =>
  async ({ openai }) => {
    const input = [];
    for (const content of ["Hi", "Bye"]) {
      input.push({ role: "user", content });
      input.push({
        role: "assistant",
        content: (await openai.responses.create({ model, input })).output_text,
      });
    }
    return input.map(({ content }) => content);
  };

test("after a run in accept, the conversation is in its session once", async () => {
  const dir = await withTwoTurns();
  await inRun({ dir, mode: "accept" }, chatWith("gpt-5"));

  expect(loadSession("s", { dir }).conversations).toMatchObject([
    { turns: [{ api: "responses" }, { api: "responses" }] },
  ]);
});

test("a fork of a trace may use another model", async () => {
  const { url } = await upstream(() => "Farewell");
  const { result } = await inRun(
    { dir: await withTwoTurns(), upstream: url, liveFrom: 2 },
    chatWith("gpt-6"),
  );

  expect(result).toEqual(["Hi", "Hello", "Bye", "Farewell"]);
});
