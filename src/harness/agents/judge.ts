import { Agent, type JsonSchemaDefinition, type Model, type ModelSettings, Runner } from "@openai/agents";
import { createJudgeHarness, type JudgeHarness, type JudgeHarnessInput } from "vitest-evals/judges";
import { withScope } from "../../client/scope.js";
import { RespoolError } from "../../core/errors.js";
import { asObject, isObject } from "../../core/json/values.js";
import { JUDGE_TAG } from "../../core/recording.js";
import { checkOptionNames } from "../common.js";
import { frames } from "./sdk-hooks.js";

export interface OpenAiAgentsJudgeHarnessConfig {
  model: string | Model;
  name?: string;
  temperature?: number;
  maxOutputTokens?: number;
  modelSettings?: ModelSettings;
  /** Default: one with the SDK's default provider and tracing off. */
  runner?: Pick<Runner, "run">;
}

const OPTIONS = ["model", "name", "temperature", "maxOutputTokens", "modelSettings", "runner"];

// These texts are part of every recorded judge call, so a new wording makes users record again.
function instructionsFor({ system, responseFormat }: JudgeHarnessInput): string {
  if (responseFormat?.type !== "json") return system ?? "";
  const { schema } = responseFormat;
  const parts = [
    system,
    "Answer with valid JSON only: no code fence, and no text around it.",
    schema && `It must fit this JSON Schema:\n${JSON.stringify(schema)}`,
  ];
  return parts.filter(Boolean).join("\n\n");
}

/** Only a fully specified object can be enforced as structured output. */
function outputTypeFor({ responseFormat }: JudgeHarnessInput): JsonSchemaDefinition | "text" {
  const schema = asObject(responseFormat?.schema);
  const isWhole =
    schema?.type === "object" &&
    isObject(schema.properties) &&
    Array.isArray(schema.required) &&
    typeof schema.additionalProperties === "boolean";
  if (!isWhole) return "text";
  const strict = schema.additionalProperties === false;
  return {
    type: "json_schema",
    name: "judge_response",
    strict,
    schema: schema as JsonSchemaDefinition["schema"],
  };
}

/** Gives vitest-evals' judges a model. Its calls are recorded, but are no part of the app's usage or transcript. */
export function openaiAgentsJudgeHarness(config: OpenAiAgentsJudgeHarnessConfig): JudgeHarness {
  if (!config?.model)
    throw new RespoolError(
      "bad_config",
      'openaiAgentsJudgeHarness needs a model, as in { model: "gpt-4.1-mini" }.',
    );
  checkOptionNames("openaiAgentsJudgeHarness", config, OPTIONS);
  const { model, name = "openai-agents", temperature, maxOutputTokens: maxTokens } = config;
  const modelSettings = {
    ...config.modelSettings,
    ...(temperature !== undefined && { temperature }),
    ...(maxTokens !== undefined && { maxTokens }),
  };
  return createJudgeHarness({
    name,
    async run(input, { signal }) {
      const runner = config.runner ?? new Runner({ tracingDisabled: true });
      const [instructions, outputType] = [instructionsFor(input), outputTypeFor(input)];
      const judge = new Agent({ name: "judge", instructions, model, modelSettings, outputType });
      // Out of any harness run, since an app's own code may call a judge.
      const result = await frames.run(undefined, () =>
        withScope({ tag: JUDGE_TAG }, () => runner.run(judge, input.prompt, { signal })),
      );
      return { output: result.finalOutput };
    },
  });
}
