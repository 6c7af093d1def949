import { Agent, OpenAIProvider, Runner, tool } from "@openai/agents";
import { HarnessRunSchema } from "@vitest-evals/core";
import OpenAI from "openai";
import { z } from "zod";
import { openaiAgentsHarness } from "../../../src/harness/agents/index.ts";
import { setEnvironment } from "../../client/support.ts";
import { calls } from "../../support/replies.ts";
import { temporaryDir, upstream } from "../../support/setting.ts";

export const agent = (name, config) => new Agent({ name, instructions: name, model: "gpt-test", ...config });

export const idTool = (name, execute, config) =>
  tool({ name, description: "", parameters: z.object({ id: z.string() }), execute, ...config });

export const runnerAt = (baseURL, config) => {
  const openAIClient = new OpenAI({ baseURL, apiKey: "test", maxRetries: 0 });
  return new Runner({
    modelProvider: new OpenAIProvider({ openAIClient }),
    tracingDisabled: true,
    ...config,
  });
};

const textOf = (output) => (typeof output === "string" ? output : output.map(({ text }) => text).join(""));

/** A model that calls each tool on offer in turn, `times` times, and then repeats their results. */
export const usesEveryTool =
  (times = 1) =>
  ({ body: { tools = [], input } }) => {
    const made = input.filter(({ type }) => type === "function_call");
    const next = tools.find(
      ({ name, type }) => type === "function" && made.filter((call) => call.name === name).length < times,
    );
    if (next)
      return calls(
        next.name,
        Object.fromEntries(Object.keys(next.parameters.properties).map((field) => [field, "7"])),
      );
    const results = input.filter(({ type }) => type === "function_call_output");
    return results.map(({ output }) => textOf(output)).join(" | ") || "Hello";
  };

/** Runs a harness as vitest-evals does. The run, whole or partial, must pass its schema. */
export async function evaluate(harness, input = "Go", signal = undefined) {
  const artifacts = {};
  const setArtifact = (name, value) => Object.assign(artifacts, { [name]: value });
  try {
    return HarnessRunSchema.parse(await harness.run(input, { signal, artifacts, setArtifact }));
  } catch (error) {
    if (error.vitestEvalsRun) HarnessRunSchema.parse(error.vitestEvalsRun);
    throw error;
  }
}

export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("The run passed.")),
    (error) => error,
  );

/** A live scripted model, and a folder for tools as a project with no plugin has it. */
export async function liveModel(script = usesEveryTool()) {
  const model = await upstream(script);
  const dir = temporaryDir();
  setEnvironment({ VITEST_EVALS_REPLAY_DIR: dir });
  const run = (options, ...rest) =>
    evaluate(openaiAgentsHarness({ runner: runnerAt(model.url), ...options }), ...rest);
  return { ...model, dir, run };
}

export const setToolMode = (mode) => setEnvironment({ VITEST_EVALS_REPLAY_MODE: mode });

export const outline = ({ session }) =>
  session.events.map((event) =>
    event.type === "message" ? `${event.role}: ${event.content}` : `${event.type} ${event.name}`,
  );

export const replaysOf = ({ session }) =>
  session.events.filter(({ type }) => type === "tool_call").map(({ metadata }) => metadata.replay?.status);
