// Frameworks check a reply's shape more strictly than the official SDKs do.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { Agent, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, tool } from "@openai/agents";
import { generateText, jsonSchema, stepCountIs, streamText } from "ai";
import { expect, test } from "vitest";
import { stub } from "../../../src/index.ts";
import { inRun } from "../../support/stubs.ts";

const parameters = {
  type: "object",
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};
const execute = ({ city }) => `sunny in ${city}`;

/** The second turn is answered only when the first one's tool has run. */
const answerOf = (app) =>
  inRun({}, async (clients) => {
    await stub({
      reasoning: "I need the weather.",
      toolCalls: [{ name: "weather", input: { city: "Oslo" } }],
    });
    await stub({ text: "It is sunny." }, { when: "sunny in Oslo" });
    return app(clients);
  });
const ANSWERED = { result: "It is sunny.", problems: [] };

const at = (url, name) => ({ baseURL: url.replace(/v1$/, name ? `u/${name}/v1` : "v1"), apiKey: "none" });
const MODELS = {
  responses: (url) => createOpenAI(at(url))("gpt-5"),
  chat: (url) => createOpenAI(at(url)).chat("gpt-5"),
  anthropic: (url) => createAnthropic(at(url, "anthropic"))("claude-sonnet-4-5"),
  gemini: (url) => createGoogleGenerativeAI(at(url, "gemini"))("gemini-2.5-flash"),
};

test.each(Object.keys(MODELS))("the AI SDK runs a stubbed tool loop on %s", async (name) => {
  const tools = { weather: { inputSchema: jsonSchema(parameters), execute } };
  for (const call of [generateText, streamText]) {
    const app = async ({ url }) =>
      (await call({ model: MODELS[name](url), prompt: "Weather?", tools, stopWhen: stepCountIs(3) })).text;
    expect(await answerOf(app)).toMatchObject(ANSWERED);
  }
});

test.each([OpenAIResponsesModel, OpenAIChatCompletionsModel])(
  "the Agents SDK runs one, with model %#",
  async (Model) => {
    const tools = [tool({ name: "weather", description: "The weather", parameters, execute })];
    for (const stream of [false, true]) {
      const app = async ({ openai }) => {
        const agent = new Agent({ name: "a", model: new Model(openai, "gpt-5"), tools });
        const result = await new Runner({ tracingDisabled: true }).run(agent, "Weather?", { stream });
        await result.completed;
        return result.finalOutput;
      };
      expect(await answerOf(app)).toMatchObject(ANSWERED);
    }
  },
);
