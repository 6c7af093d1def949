// The real AI SDK and OpenInference write the traces here, against a scripted upstream.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { OpenAIInstrumentation } from "@arizeai/openinference-instrumentation-openai";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { beforeEach, describe, expect, test } from "vitest";
import * as z from "zod";
import { calls } from "../../../support/replies.ts";
import { API_KEY, proxy, temporaryDir, upstream } from "../../../support/setting.ts";
import { sendContent, sendMessage } from "../../../support/upstreams/providers.ts";
import { imported, recordingsOf } from "../support.ts";
import { rowsIn } from "./support.ts";

const exporter = new InMemorySpanExporter();
const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
beforeEach(() => exporter.reset());

const exported = () => Buffer.from(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans()));

/** A model that looks up the weather, reports it, and then takes its leave. */
function script(call) {
  const sent = call.bytes.toString();
  const text = sent.includes("Thanks")
    ? "You are welcome."
    : /sunny|is down/.exec(sent)?.[0].concat(", they say.");
  const input = { city: "Oslo" };
  if (call.path.endsWith("/messages"))
    return sendMessage(call, [
      text ? { type: "text", text } : { type: "tool_use", id: "toolu_1", name: "weather", input },
    ]);
  if (call.path.includes(":"))
    return sendContent(call, [text ? { text } : { functionCall: { name: "weather", args: input } }]);
  return text ?? [calls("weather", input)];
}

async function runApp(app, options) {
  const started = await proxy(options);
  const answers = await app(started.url);
  await started.close();
  return answers;
}

async function recorded(app) {
  const { url } = await upstream(script);
  const dir = temporaryDir();
  const answers = await runApp(app, { dir, upstream: url, upstreams: { anthropic: url, gemini: url } });
  return { dir, answers };
}

const MODELS = {
  chat: (baseURL) => createOpenAI({ baseURL, apiKey: API_KEY }).chat("gpt-4.1"),
  responses: (baseURL) => createOpenAI({ baseURL, apiKey: API_KEY }).responses("gpt-4.1"),
  anthropic: (url) =>
    createAnthropic({ baseURL: url.replace(/v1$/, "u/anthropic/v1"), apiKey: API_KEY })("claude-sonnet-4-5"),
  gemini: (url) =>
    createGoogleGenerativeAI({ baseURL: url.replace(/v1$/, "u/gemini/v1beta"), apiKey: API_KEY })(
      "gemini-2.5-flash",
    ),
};

const aiSdkApp =
  (route, ask, execute = () => ({ sky: "sunny" })) =>
  async (url) => {
    const [messages, answers] = [[], []];
    for (const content of ["Weather in Oslo?", "Thanks"]) {
      messages.push({ role: "user", content });
      const result = await ask({
        model: MODELS[route](url),
        system: "Be brief.",
        messages,
        temperature: 0.5,
        maxRetries: 0,
        tools: {
          weather: tool({ description: "Looks up.", inputSchema: z.object({ city: z.string() }), execute }),
        },
        stopWhen: stepCountIs(3),
        experimental_telemetry: { isEnabled: true, tracer: tracerProvider.getTracer("ai") },
      });
      answers.push(await result.text);
      messages.push(...(await result.response).messages);
    }
    return answers;
  };

const ANSWERS = ["sunny, they say.", "You are welcome."];

describe.each([
  ["generateText", generateText],
  ["streamText", streamText],
])("the AI SDK's %s", (_name, ask) => {
  test.each(["chat", "responses", "anthropic"])(
    "traces the rows that the proxy records, over %s",
    async (route) => {
      const live = await recorded(aiSdkApp(route, ask));
      const { dir } = await imported(exported());

      const essentials = ({ messages, tools, input_metadata, execution_metadata, rollout_status }) => ({
        messages,
        tools,
        model: input_metadata.completion_params.model,
        temperature: input_metadata.completion_params.temperature,
        usage: execution_metadata.usage,
        rollout_status,
      });
      expect(rowsIn(live.dir)[0].messages).toHaveLength(7);
      expect(rowsIn(dir).map(essentials)).toEqual(rowsIn(live.dir).map(essentials));
    },
  );

  test.each(Object.keys(MODELS))(
    "replays from its trace in accept and then in strict, over %s",
    async (route) => {
      const app = aiSdkApp(route, ask);
      await recorded(app);
      const trace = exported();
      const { dir } = await imported(trace);

      expect(await runApp(app, { dir, mode: "accept" })).toEqual(ANSWERS);
      expect(await runApp(app, { dir, mode: "strict" })).toEqual(ANSWERS);
      expect(await imported(trace, { dir })).toMatchObject({ imported: 0, unchanged: 3 });
    },
  );
});

test("a tool that threw in the trace may throw again, but its failure's answer is not given to a success", async () => {
  const failing = aiSdkApp("chat", generateText, () => Promise.reject(new Error("The service is down")));
  const { answers } = await recorded(failing);
  const trace = exported();

  const { dir } = await imported(trace);
  expect(recordingsOf(dir).filter(({ kind }) => kind === "tool")).toMatchObject([
    { toolName: "weather", input: { city: "Oslo" }, error: { message: "The service is down" } },
  ]);
  expect(await runApp(failing, { dir, mode: "accept" })).toEqual(answers);
  const mended = runApp(aiSdkApp("chat", generateText), { dir: (await imported(trace)).dir, mode: "accept" });
  await expect(mended).rejects.toThrow(/No recording matches/);
});

describe("OpenInference's instrumentation of the OpenAI SDK", () => {
  const instrumentation = new OpenAIInstrumentation({ tracerProvider });
  instrumentation.manuallyInstrument(OpenAI);
  const weather = {
    name: "weather",
    parameters: { type: "object", properties: { city: { type: "string" } } },
  };
  const shared = { model: "gpt-4.1", store: false, parallel_tool_calls: false };

  const chatApp = (stream) => async (baseURL) => {
    const { completions } = new OpenAI({ baseURL, apiKey: API_KEY, maxRetries: 0 }).chat;
    const messages = [{ role: "user", content: "Weather in Oslo?" }];
    const ask = async () => {
      const body = { ...shared, seed: 7, messages, tools: [{ type: "function", function: weather }] };
      const reply = await (stream
        ? completions.stream(body).finalChatCompletion()
        : completions.create(body));
      return reply.choices[0].message;
    };
    const { tool_calls } = await ask();
    messages.push(
      { role: "assistant", tool_calls },
      { role: "tool", tool_call_id: tool_calls[0].id, content: "sunny" },
    );
    return (await ask()).content;
  };

  const responsesApp = (stream) => async (baseURL) => {
    const { responses } = new OpenAI({ baseURL, apiKey: API_KEY, maxRetries: 0 });
    const ask = (more) => {
      const body = { ...shared, store: true, tools: [{ type: "function", ...weather }], ...more };
      return stream ? responses.stream(body).finalResponse() : responses.create(body);
    };
    const { id, output } = await ask({ input: "Weather in Oslo?" });
    const result = { type: "function_call_output", call_id: output[0].call_id, output: "sunny" };
    return (await ask({ previous_response_id: id, input: [result] })).output[0].content[0].text;
  };

  test.each([
    ["chat", chatApp(false)],
    ["streamed chat", chatApp(true)],
    ["Responses", responsesApp(false)],
    ["streamed Responses", responsesApp(true)],
  ])("gives the proxy's rows and replays in strict at once, for %s", async (name, app) => {
    const live = await recorded(app);
    const { dir, traces } = await imported(exported());

    const comparable = ({ messages, tools, input_metadata, execution_metadata }) => ({
      messages,
      tools,
      params: input_metadata.completion_params,
      // The instrumentation reads no token counts from a stream of chunks.
      usage: name === "streamed chat" || execution_metadata.usage,
    });
    expect(traces).toMatchObject({ calls: 2, exact: 2 });
    expect(rowsIn(dir).map(comparable)).toEqual(rowsIn(live.dir).map(comparable));
    expect(await runApp(app, { dir, mode: "strict" })).toBe(ANSWERS[0]);
  });
});
