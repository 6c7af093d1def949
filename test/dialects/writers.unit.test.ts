import { describe, expect, test } from "vitest";
import { stub } from "../../src/client/stub.ts";
import { readTurn } from "../../src/dialects/index.ts";
import { connect } from "../support/state.ts";
import { asSent, CALLS, inRun } from "../support/stubs.ts";

const weather = { name: "weather", input: { city: "São Paulo 🌧", days: [1, 2] } };
const called = `call weather ${JSON.stringify(weather.input)}`;

/** Each kind of reply, with the items that a reader must find in it. */
const KINDS = {
  text: [{ text: " It rains\n\nin  Oslo 🌧 " }, ["message  It rains\n\nin  Oslo 🌧 "]],
  json: [{ json: { ok: null } }, ['message {"ok":null}']],
  "broken JSON": [{ text: '{"ok": ' }, ['message {"ok": ']],
  refusal: [{ refusal: "I cannot help." }, ["message I cannot help."]],
  reasoning: [{ reasoning: "Let me see.", text: "Rain." }, ["reasoning Let me see.", "message Rain."]],
  "tool calls": [{ toolCalls: [weather, { name: "time" }] }, [called, "call time {}"]],
  "text and a call": [{ text: "One moment.", toolCalls: [weather] }, ["message One moment.", called]],
  truncated: [{ text: "It ra", truncated: true }, ["message It ra"]],
};

const stubbed = (reply, call) =>
  inRun({ capture: true }, async (clients) => {
    await stub(reply);
    return call(clients).catch((error) => error);
  });

describe.each(Object.keys(CALLS))("%s", (dialect) => {
  const { plain, streamed } = CALLS[dialect];

  test.each(Object.keys(KINDS))("the SDK's stream ends as its plain call does: %s", async (kind) => {
    const [reply, items] = KINDS[kind];
    const runs = [await stubbed(reply, plain), await stubbed(reply, streamed)];
    expect(asSent(runs[1].result)).toEqual(asSent(runs[0].result));
    for (const { entries, problems, result } of runs) {
      expect(problems).toEqual([]);
      expect(result).not.toBeInstanceOf(Error);
      const { output, turn } = readTurn(entries[0].recording);
      expect(output.map((item) => `${item.kind} ${item.text ?? `${item.name} ${item.arguments}`}`)).toEqual(
        items,
      );
      expect(turn.responseId).toContain("stub");
      expect(turn.usage.totalTokens).toBeGreaterThan(turn.usage.inputTokens);
      if (!reply.refusal) expect(turn.status).toBe(reply.truncated ? "incomplete" : "completed");
    }
  });

  test.each([400, 429, 500])("an error of status %i is thrown in both styles", async (status) => {
    for (const call of [plain, streamed]) {
      const { result, problems } = await stubbed({ error: { status, message: "Not today." } }, call);
      expect(result).toMatchObject({ status, message: expect.stringContaining("Not today.") });
      expect(problems).toEqual([]);
    }
  });
});

test("each provider marks a refusal in its own way", async () => {
  const refused = async (dialect) => (await stubbed({ refusal: "No." }, CALLS[dialect].plain)).result;
  expect((await refused("responses")).output[0].content).toEqual([{ type: "refusal", refusal: "No." }]);
  expect((await refused("chat")).choices[0].message).toMatchObject({ content: null, refusal: "No." });
  expect((await refused("anthropic")).stop_reason).toBe("refusal");
  expect((await refused("gemini")).candidates[0].finishReason).toBe("SAFETY");
});

test("broken arguments reach an OpenAI client, and are a clear error where arguments are objects", async () => {
  const reply = { toolCalls: [{ name: "weather", input: '{"city": ' }] };
  expect((await stubbed(reply, CALLS.responses.streamed)).result.output[0].arguments).toBe('{"city": ');
  const { choices } = (await stubbed(reply, CALLS.chat.streamed)).result;
  expect(choices[0].message.tool_calls[0].function.arguments).toBe('{"city": ');
  for (const dialect of ["anthropic", "gemini"]) {
    const { result, problems } = await stubbed(reply, CALLS[dialect].plain);
    expect(result.message).toContain("cannot express this stub: a tool's input is always an object");
    expect(problems).toMatchObject([{ code: "bad_stub" }]);
  }
});

test("a call takes the kind of the tool that the request declares, and each choice is answered", async () => {
  const reply = { toolCalls: [{ name: "patch", input: "*** Begin" }] };
  const { result: response } = await stubbed(reply, ({ openai }) =>
    openai.responses
      .stream({ model: "m", input: "Go", tools: [{ type: "custom", name: "patch" }] })
      .finalResponse(),
  );
  expect(response.output).toMatchObject([{ type: "custom_tool_call", input: "*** Begin" }]);
  const { result: completion } = await stubbed(reply, ({ openai }) =>
    openai.chat.completions
      .stream({ model: "m", messages: [], n: 2, tools: [{ type: "custom", custom: { name: "patch" } }] })
      .finalChatCompletion(),
  );
  const choice = { message: { tool_calls: [{ custom: { input: "*** Begin" } }] } };
  expect(completion.choices).toMatchObject([choice, choice]);
});

test("over a WebSocket a stub is events, and an error is an error event", async () => {
  const { result, problems } = await inRun({}, async ({ url }) => {
    await stub({ text: "Two words" });
    await stub({ error: { status: 429, message: "Slow down." } });
    const { turn } = await connect(url.replace("http", "ws"));
    return [await turn({ input: "Hi" }), await turn({ input: "Hi" })];
  });
  expect(result[0].flatMap(({ delta }) => delta ?? [])).toEqual(["Two", " words"]);
  expect(result[0].at(-1).type).toBe("response.completed");
  expect(result[1]).toMatchObject([{ type: "error", status: 429, error: { message: "Slow down." } }]);
  expect(problems).toEqual([]);
});
