import { Runner, run } from "@openai/agents";
import { expect, test } from "vitest";
import { openaiAgentsHarness, openaiAgentsJudgeHarness } from "../../src/harness/agents/index.ts";
import { appHarness, recordedHarness } from "../../src/harness/index.ts";
import { agent, evaluate } from "./agents/support.ts";

test.each([
  [() => appHarness({ run() {}, ouput() {} }), 'appHarness has no option "ouput"'],
  [() => recordedHarness({ directory: "x" }), "It takes: name, session, output, dir"],
  [() => openaiAgentsJudgeHarness({}), "needs a model"],
  [() => openaiAgentsJudgeHarness({ model: "m", temprature: 0 }), '"temprature"'],
])("a misspelt or missing option is refused: %#", (make, message) => {
  expect(make).toThrow(message);
});

test.each([
  [Runner, "Hi", "new Runner()"],
  [run, "Hi", "new Runner()"],
  [() => new Runner(), { question: "Hi" }, "a string or a list of items"],
])("a runner or an input that the SDK cannot use gets a remedy: %#", async (runner, input, remedy) => {
  await expect(evaluate(openaiAgentsHarness({ agent: agent("clerk"), runner }), input)).rejects.toThrow(
    remedy,
  );
});
