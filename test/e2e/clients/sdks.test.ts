import { createOpenAI } from "@ai-sdk/openai";
import { Agent, OpenAIProvider, Runner, tool } from "@openai/agents";
import { tool as aiTool, generateText, stepCountIs, streamText } from "ai";
import { zodTextFormat } from "openai/helpers/zod";
import { expect, test } from "vitest";
import { z } from "zod";
import { calls } from "../../support/replies.ts";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";

/** Runs an app live, then with the upstream gone, and gives the result that both had. */
async function recordThenReplay(script, app) {
  const dir = temporaryDir();
  const live = await upstream(script);
  const recorded = await app(await proxy({ dir, upstream: live.url }), "live");
  await live.close();
  const replaying = await proxy({ dir });
  expect(await app(replaying, "replay")).toEqual(recorded);
  expect((await replaying.close()).counts).toMatchObject({ replayed: live.requests.length, missed: 0 });
  return recorded;
}

async function collect(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}
const request = { model: "gpt-5", input: "Name a bird" };
const resultsIn = ({ input }) => input.filter(({ type }) => type === "function_call_output");

test("openai: plain, stream: true, responses.stream(), parse and chat", async () => {
  const format = zodTextFormat(z.object({ bird: z.string() }), "bird");
  const chat = { model: "gpt-5", messages: [{ role: "user", content: "Name a bird" }] };
  const results = await recordThenReplay(
    ({ body, number }) => (body.text ? '{"bird":"wren"}' : `Bird ${number}`),
    async ({ openai }) => [
      (await openai.responses.create(request)).output_text,
      (await collect(await openai.responses.create({ ...request, stream: true }))).flatMap(
        ({ delta }) => delta ?? [],
      ),
      (await openai.responses.stream(request).finalResponse()).output_text,
      (await openai.responses.parse({ ...request, text: { format } })).output_parsed,
      (await openai.chat.completions.create(chat)).choices[0].message.content,
      await openai.chat.completions.stream(chat).finalContent(),
    ],
  );
  expect(results).toEqual(["Bird 1", ["Bird ", "2"], "Bird 3", { bird: "wren" }, "Bird 5", "Bird 6"]);
});

test.for([false, true])("@openai/agents: a handoff and parallel tools (stream: %s)", async (stream) => {
  const script = ({ body }) => {
    if (body.instructions === "Route.") return calls("transfer_to_forecaster");
    const forecasts = resultsIn(body).slice(1);
    if (forecasts.length === 0) return ["Oslo", "Lima"].map((city) => calls("weather", { city }));
    return forecasts.map(({ output }) => output).join(" ");
  };
  const result = await recordThenReplay(script, async ({ openai }, pass) => {
    const weather = tool({
      name: "weather",
      description: "The weather in a city.",
      parameters: z.object({ city: z.string() }),
      // The tools finish in the other order on replay.
      execute: ({ city }) =>
        new Promise((resolve) =>
          setTimeout(resolve, (city === "Oslo") === (pass === "live") ? 20 : 0, `${city}: sun.`),
        ),
    });
    const forecaster = new Agent({ name: "forecaster", instructions: "Forecast.", tools: [weather] });
    const router = new Agent({ name: "router", instructions: "Route.", handoffs: [forecaster] });
    const runner = new Runner({
      modelProvider: new OpenAIProvider({ openAIClient: openai }),
      tracingDisabled: true,
    });
    const run = await runner.run(router, "Weather in Oslo and Lima?", { stream });
    if (stream) await collect(run);
    return [run.lastAgent.name, run.finalOutput];
  });
  expect(result).toEqual(["forecaster", "Oslo: sun. Lima: sun."]);
});

test("ai with @ai-sdk/openai: a tool loop, plain and streamed", async () => {
  const script = ({ body }) => {
    const [result] = resultsIn(body);
    return result ? `It is ${result.output}` : calls("time", { zone: "UTC" });
  };
  const results = await recordThenReplay(script, async ({ url }) => {
    const options = {
      model: createOpenAI({ baseURL: url, apiKey: "test" })("gpt-5"),
      prompt: "What time is it?",
      tools: { time: aiTool({ inputSchema: z.object({ zone: z.string() }), execute: async () => "noon" }) },
      stopWhen: stepCountIs(3),
    };
    return [(await generateText(options)).text, (await collect(streamText(options).textStream)).join("")];
  });
  expect(results).toEqual(["It is noon", "It is noon"]);
});

test("ai with @ai-sdk/openai: a miss is tried once and shows its advice", async () => {
  const replaying = await proxy({ dir: temporaryDir() });
  const model = createOpenAI({ baseURL: replaying.url, apiKey: "test" })("gpt-5");
  await expect(generateText({ model, prompt: "Hi" })).rejects.toThrow("No recording matches");
  expect((await replaying.close()).counts.missed).toBe(1);
});
