import { Runner } from "@openai/agents";
import { openaiAgentsHarness, openaiAgentsJudgeHarness } from "respool/agents";
import { expect } from "vitest";
import { describeEval, FactualityJudge, toolCalls } from "vitest-evals";
import { createParcelAgent } from "./agent.ts";

const harness = openaiAgentsHarness({
  agent: () => createParcelAgent(),
  runner: () => new Runner({ tracingDisabled: true }),
  toolReplay: { track_parcel: true },
});

const factuality = FactualityJudge({
  judgeHarness: openaiAgentsJudgeHarness({ model: "gpt-4.1-mini", temperature: 0 }),
  expected: "The parcel is at the Leeds depot, three days late.",
});

describeEval("parcel desk", { harness, judges: [factuality] }, (it) => {
  it("reports a late parcel", async ({ run }) => {
    const result = await run("Where is parcel px_204?");

    expect(result.output).toMatchObject({ status: "late" });
    expect(toolCalls(result.session)).toMatchObject([
      { name: "track_parcel", arguments: { parcelId: "px_204" } },
    ]);
  });
});
