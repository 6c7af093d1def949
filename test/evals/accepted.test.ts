import { expect, test } from "vitest";
import { toEvaluationRows } from "../../src/evals/index.ts";
import { loadSession } from "../../src/index.ts";
import { markAccepted } from "../support/accepted.ts";
import { answerIn, asks, behindProxy, evaluate, liveProvider, scored } from "../support/evaluation.ts";
import { temporaryDir, upstream } from "../support/setting.ts";
import { chain, model, pass } from "../support/state.ts";

const completionParams = [{ model }];
const fullMarks = (row) => scored(row, 1);

/** The row of a conversation in which the answer to `question` is accepted. */
async function rowsWithAccepted(question) {
  const dir = temporaryDir();
  await pass({ dir, upstream: (await upstream()).url, session: "chat" }, chain(["first", "second"]));
  markAccepted(dir, question);
  return toEvaluationRows(loadSession("chat", { dir }));
}

test("a row's own accepted answer gets no score", async () => {
  const { rows } = await evaluate({ inputRows: await rowsWithAccepted("second") }, fullMarks);
  expect(rows[0].evaluation_result).toMatchObject({
    is_score_valid: false,
    reason: expect.stringContaining("accepted answer"),
  });
});

test.for([
  ["second", true],
  ["first", false],
])("a rollout is scored, and says whether its ground truth was accepted (%s)", async ([question, says]) => {
  const inputRows = await rowsWithAccepted(question);
  await liveProvider();
  const { rows, output } = await evaluate({ inputRows, completionParams }, fullMarks);
  expect(rows[0].evaluation_result).toMatchObject({ is_score_valid: true, score: 1 });
  expect(output.includes("The ground truth of 1 row is an accepted answer")).toBe(says);
});

test("a rollout neither replays an accepted answer nor accepts one", async () => {
  const dir = temporaryDir();
  const run = async (options, params = {}) => {
    const started = await behindProxy({ dir, ...options });
    const given = { inputRows: [asks("first")], completionParams: [{ model, ...params }] };
    const result = await evaluate(given, fullMarks);
    await started.close();
    return result;
  };
  const auto = { upstream: (await upstream()).url };
  await run(auto);
  expect((await run({ mode: "accept" }, { instructions: "Be brief." })).error).toBeDefined();
  markAccepted(dir, "first");
  expect((await run({ mode: "strict" })).error.message).toContain("never uses an accepted answer");
  expect(answerIn((await run(auto)).rows[0])).toBe("Answer 2");
});
