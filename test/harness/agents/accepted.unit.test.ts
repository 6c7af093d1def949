import { expect, test } from "vitest";
import { spansByKind } from "vitest-evals/harness";
import { openaiAgentsHarness } from "../../../src/harness/agents/index.ts";
import { setEnvironment } from "../../client/support.ts";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";
import { agent, evaluate, idTool, runnerAt, usesEveryTool } from "./support.ts";

test.each([false, true])("a harness run shows which answers were accepted (stream: %s)", async (stream) => {
  const dir = temporaryDir();
  const marksWith = async (instructions, options) => {
    const { url, close } = await proxy({ dir, ...options });
    setEnvironment({ OPENAI_BASE_URL: url });
    const clerk = agent("clerk", { instructions, tools: [idTool("lookup", async () => "found")] });
    const run = await evaluate(
      openaiAgentsHarness({ agent: clerk, runner: runnerAt(url), runOptions: { stream } }),
    );
    await close();
    const marks = spansByKind(run, "model").map(({ attributes }) => attributes["respool.accepted"]);
    return [run.session.metadata.accepted, ...marks];
  };
  const unmarked = [undefined, undefined, undefined];
  expect(await marksWith("Be breif.", { upstream: (await upstream(usesEveryTool())).url })).toEqual(unmarked);
  for (const mode of ["accept", "strict"])
    expect(await marksWith("Be brief.", { mode })).toEqual([2, ["instructions"], ["instructions"]]);
  expect(await marksWith("Be breif.", { mode: "accept" })).toEqual(unmarked);
});
