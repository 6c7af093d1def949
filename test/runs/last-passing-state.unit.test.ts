import fc from "fast-check";
import { expect, test } from "vitest";
import { scriptedRuns } from "../support/in-process/scripted-runs.ts";
import { temporaryDir } from "../support/setting.ts";

// One test has a session of its own, and two commands share another.
const TESTS = [
  { session: "own" },
  { session: "both", origin: "0000000a" },
  { session: "both", origin: "0000000b" },
];
const stepsOf = (which, prompt) => [`Test ${which}, prompt ${prompt}`, "tool", "And then?"];

const runOfTest = fc.record({
  which: fc.nat(TESTS.length - 1),
  // There are few prompts, so that many edits are reverts.
  prompt: fc.nat(1),
  mode: fc.constantFrom("auto", "record"),
  update: fc.boolean(),
  end: fc.constantFrom("pass", "pass", "pass", "fail", "kill", "refused", "return early"),
  stepsMade: fc.integer({ min: 1, max: 3 }),
});
const action = fc.oneof({ arbitrary: runOfTest, weight: 4 }, fc.constantFrom("prune", "rekey"));

test("whatever was recorded, failed, killed, reverted, pruned or rekeyed, each test's last passing state replays", async () => {
  const runs = await scriptedRuns();
  const property = fc.asyncProperty(fc.array(action, { minLength: 10, maxLength: 14 }), async (actions) => {
    Object.assign(runs, { dir: temporaryDir(), rules: {} });
    const lastPassed = new Map();
    const everPassed = new Set();
    for (const step of actions) {
      if (step === "prune") await runs.prune();
      else if (step === "rekey") await runs.rekey(runs.rules.ignore ? {} : { ignore: ["temperature"] });
      if (typeof step === "string") continue;

      const { which, prompt, mode, update, end, stepsMade } = step;
      const steps = stepsOf(which, prompt);
      const options = { ...TESTS[which], mode, ending: { passed: end !== "fail", prune: update } };
      if (end === "pass") {
        const { answers, paid } = await runs.run(steps, options);
        if (mode === "auto" && everPassed.has(steps[0])) expect(paid, "a revert is free").toBe(0);
        everPassed.add(steps[0]);
        lastPassed.set(which, { steps, answers });
      } else if (end === "return early") await runs.run([], options);
      else if (end === "refused") {
        // The app swallows the error, and passes.
        await runs.run([steps[0], { input: "Anything else?", refusal: 429 }], options);
      } else await runs.run(steps.slice(0, stepsMade), { ...options, killed: end === "kill" });
    }
    for (const [which, { steps, answers }] of lastPassed)
      expect(await runs.run(steps, { ...TESTS[which], mode: "strict" })).toMatchObject({ answers, paid: 0 });
  });
  await fc.assert(property, { seed: 23, numRuns: 12, endOnFailure: true });
}, 120_000);
