import { expect, test } from "vitest";
import { scriptedRuns } from "../support/in-process/scripted-runs.ts";

const [A, B] = [{ origin: "0000000a" }, { origin: "0000000b" }];
const [RECORD, STRICT] = [{ mode: "record" }, { mode: "strict" }];

test.for([[["Hello"]], [["tool", "Hello"]]])(
  "record keeps the opening %j that another command carries on from, and renews the rest",
  async ([opening]) => {
    const runs = await scriptedRuns();
    await runs.run([...opening, "Refund"], A);
    const { answers } = await runs.run([...opening, "Cancel"], B);
    const renewed = await runs.run([...opening, "Refund"], { ...A, ...RECORD });

    expect(renewed).toMatchObject({ paid: 1, logs: expect.stringContaining("was not recorded anew") });
    expect((await runs.run([...opening, "Cancel"], { ...B, ...STRICT })).answers).toEqual(answers);
    expect((await runs.run([...opening, "Refund"], { ...A, ...STRICT })).answers).toEqual(renewed.answers);
  },
);

test("record renews a whole conversation when the other command has one of its own", async () => {
  const runs = await scriptedRuns();
  await runs.run(["Hello", "Refund"], A);
  await runs.run(["Hi", "Cancel"], B);
  expect((await runs.run(["Hello", "Refund"], { ...A, ...RECORD })).paid).toBe(2);
});

test("record leaves the later takes that another command uses", async () => {
  const runs = await scriptedRuns();
  const refused = { input: "One", refusal: 404 };
  await runs.run([refused, refused, refused], A);
  await runs.run([refused], { ...B, ...RECORD });
  expect((await runs.run([refused, refused, refused], { ...A, ...STRICT })).answers).toEqual([404, 404, 404]);
});
