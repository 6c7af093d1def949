import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { asks, evaluate, numberOf, questions, scored, setEnvironment } from "../support/evaluation.ts";
import { API_KEY, temporaryDir } from "../support/setting.ts";

/** `run(lost)` evaluates 20 rows, of which the first `lost` score 0. */
function gated() {
  const root = temporaryDir();
  const file = join(root, "eval-baselines/gate.json");
  const run = (
    lost,
    {
      models = ["m"],
      idOf = (number) => `row-${number}`,
      count = 20,
      clusters = count,
      update,
      ...options
    } = {},
  ) => {
    const inputRows = models.flatMap((model) =>
      Array.from({ length: count }, (_, number) =>
        asks(`${number}`, {
          input_metadata: {
            row_id: idOf(number),
            cluster_id: `${number % clusters}`,
            completion_params: { model },
          },
        }),
      ),
    );
    return evaluate(
      { inputRows, baseline: true, ...options },
      (row) => scored(row, Number(numberOf(row) >= lost)),
      { root, name: "gate", update },
    );
  };
  return { root, file, run, text: () => readFileSync(file, "utf8") };
}

test("a baseline is written when absent, one row on each line, and then left alone", async () => {
  const { run, text } = gated();
  expect((await run(1)).output).toMatch(/Wrote the baseline .*gate.json/);
  const written = text();
  expect(written).toMatch(/^ +"row-0": 0,\n +"row-1": 1,\n +"row-10": 1,$/m);
  expect((await run(0)).error).toBeUndefined();
  expect(text()).toBe(written);
});

test("a fall beyond noise fails and lists the flipped rows, a small one passes, and -u accepts it", async () => {
  const { run, text } = gated();
  await run(1);
  expect(await run(3)).toMatchObject({
    error: undefined,
    models: [{ versusBaseline: { verdict: "unclear", flips: [{}, {}] } }],
  });

  const { error, rows, read } = await run(7);
  expect(error.message).toMatch(/^m is worse than its baseline: -30.0 points \(-52.0 to -8.0\).*-u/);
  expect(error.message).toContain("6 rows flipped for m:\n  row-1: 1 → 0\n  row-2: 1 → 0");
  expect(read("leaderboard.md")).toMatch(
    /^## gate: failed\n.*\| -30.0 \(-52.0 to -8.0\) worse \|.*- row-6: 1 → 0\n$/s,
  );
  expect(rows[1]).toMatchObject({
    eval_metadata: { passed: false },
    execution_metadata: { extra: { baseline_score: 1 } },
  });

  expect((await run(7, { update: true })).error).toBeUndefined();
  expect(text()).toContain('"row-6": 0');
  expect((await run(7)).error).toBeUndefined();
});

test("CI never writes a baseline, and does not pass without one", async () => {
  const { run, file, text } = gated();
  setEnvironment({ CI: "true" });
  expect((await run(0)).error.message).toMatch(/no baseline at .*CI never writes one/);
  expect(existsSync(file)).toBe(false);

  setEnvironment({ CI: undefined });
  await run(0);
  const written = text();
  setEnvironment({ CI: "true" });
  expect((await run(9, { update: true })).error.message).toContain("worse than its baseline");
  expect(text()).toBe(written);
});

test("a run that fails for another reason does not become the baseline", async () => {
  const { run, file } = gated();
  expect((await run(9, { passedThreshold: 0.9 })).error.message).toContain("passedThreshold");
  expect(existsSync(file)).toBe(false);
});

test("new rows and models are noted, and a gate that compares nothing fails", async () => {
  const { run } = gated();
  await run(0);
  const grown = await run(0, { models: ["m", "new"], count: 22 });
  expect(grown.error).toBeUndefined();
  expect(grown.output).toMatch(/m was compared on 20 rows, without 2 new rows.*\nnew has no row in common/);
  for (const change of [{ models: ["renamed"] }, { idOf: (number) => `other-${number}` }])
    expect((await run(0, change)).error.message).toContain("has no row in common with the baseline");
});

test("different rows under one id keep their own scores, and a key in an id is not written", async () => {
  const { run, text } = gated();
  await run(1, { idOf: () => API_KEY, count: 4 });
  expect(JSON.parse(text()).scores).toEqual({
    m: { "[redacted]": 0, "[redacted] #2": 1, "[redacted] #3": 1, "[redacted] #4": 1 },
  });
});

test("a reformatted baseline reads the same, and a damaged one is named and kept", async () => {
  const { run, file, text } = gated();
  await run(0);
  writeFileSync(file, `\ufeff${text().replaceAll("\n", "\r\n")}`);
  expect((await run(9)).error.message).toContain("-45.0 points");
  for (const damaged of ["<<<<<<< HEAD", '{"respoolBaseline": 1, "scores": {"m": {"row-0": "1"}}}']) {
    writeFileSync(file, damaged);
    expect((await run(0)).error.message).toMatch(/Cannot read the baseline .*gate.json.*Restore it/);
    expect(text()).toBe(damaged);
    expect((await run(0, { update: true })).error).toBeUndefined();
  }
});

test("the summary is added to GITHUB_STEP_SUMMARY", async () => {
  const { run, root } = gated();
  const summary = join(root, "summary.md");
  writeFileSync(summary, "Earlier\n");
  setEnvironment({ GITHUB_STEP_SUMMARY: summary });
  const { read } = await run(0);
  expect(readFileSync(summary, "utf8")).toBe(`Earlier\n${read("leaderboard.md")}\n`);
});

test.each([
  [1, ["m"], 3],
  [3, ["m"], 1],
  [5, ["a", "b", "c", "d"], 2],
])(
  "a gate on %i conversations for %j, which a total fall would pass, fails and asks for %i more",
  async (clusters, models, more) => {
    const { run, file } = gated();
    const remedy = new RegExp(
      `cannot be gated on 30 rows from ${clusters} conv.*Add at least ${more} more conv`,
    );
    expect((await run(0, { count: 30, clusters, models })).error.message).toMatch(remedy);
    expect(existsSync(file)).toBe(false);

    const enough = { count: 30, clusters: clusters + more, models };
    expect((await run(0, enough)).error).toBeUndefined();
    expect((await run(30, enough)).error.message).toContain("worse than its baseline");
    expect((await run(30, { count: 30, clusters, models })).error.message).toMatch(remedy);
  },
);

test("a fall to 0 does not pass because only one row is left to compare", async () => {
  const { run } = gated();
  await run(0);
  const { error } = await run(20, { idOf: (number) => (number ? `edited-${number}` : "row-0") });
  expect(error.message).toMatch(/cannot be gated on 1 row .*to take in the new rows, run vitest -u/);
});

test("a baseline too low to fall from is noted", async () => {
  const { run } = gated();
  for (const { error, output } of [await run(18), await run(20)])
    expect([error, output]).toEqual([
      undefined,
      expect.stringContaining("even a fall to 0% would be within noise"),
    ]);
});

test("a model does not leave the gate by being dropped or renamed", async () => {
  const { run } = gated();
  await run(0, { models: ["a", "b"] });
  const renamed = { models: ["a2", "b"] };
  expect((await run(0, renamed)).error.message).toContain("a is in the baseline, but was not evaluated");
  expect((await run(0, { ...renamed, update: true })).error).toBeUndefined();
});

test("adding a variant of a model does not take the existing one out of the gate", async () => {
  const root = temporaryDir();
  const run = (score, ...variants) =>
    evaluate(
      {
        inputRows: questions(10),
        baseline: true,
        completionParams: [{ model: "a", temperature: 0 }, { model: "b" }, ...variants],
        rolloutProcessor: { rollout: (row) => row },
      },
      (row) => scored(row, row.input_metadata.completion_params.temperature === 0 ? score : 1),
      { root },
    );
  await run(1);
  expect((await run(0, { model: "a" })).error.message).toMatch(/called "a".*label/);
  expect((await run(0, { model: "a", label: "hot" })).error.message).toMatch(/^a is worse/);
});

test("an update shows the fall that it accepts, and the rows that it drops", async () => {
  const { run } = gated();
  await run(0);
  const { error, output } = await run(10, { count: 10, update: true });
  expect(error).toBeUndefined();
  expect(output).toMatch(/accepts a fall of m: -100.0.*drops 10 of the baseline's 20 rows.*10 rows flipped/s);
});

test("a new baseline says which rows it leaves out as invalid", async () => {
  const { output } = await evaluate(
    { inputRows: questions(10), baseline: true },
    (row) => (numberOf(row) ? scored(row, 1) : Promise.reject(new Error("Down"))),
    { root: temporaryDir() },
  );
  expect(output).toContain("The new baseline leaves out 1 row with no valid score");
});
