import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { everythingIn, recordingsIn, upstream } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const FILES = ["a", "b", "c", "d"];

const suite = (file) => `
  import { appendFileSync } from "node:fs";
  import OpenAI from "openai";
  const openai = new OpenAI();
  const check = async (id) => {
    await new Promise((resolve) => setTimeout(resolve, Math.random() * 10));
    const { output_text } = await openai.responses.create({ model: "m", input: "Pick a number." });
    appendFileSync("answers.txt", "${file} " + id + ": " + output_text + "\\n");
  };
  test.concurrent.each([...Array(30).keys()])("case %i", (id) => check(id));
  describe.concurrent("equal titles", () => {
    for (let id = 30; id < 45; id++) test("same", () => check(id));
  });
  for (let id = 45; id < 50; id++) test("in turn " + id, () => check(id));`;

test("200 tests that share one prompt each replay their own answer, in another pool and order", async () => {
  const dir = vitestProject(Object.fromEntries(FILES.map((file) => [`${file}.test.js`, suite(file)])), {
    maxWorkers: 2,
    maxConcurrency: 20,
  });
  const takeAnswers = () => {
    const answers = readFileSync(join(dir, "answers.txt"), "utf8").trim().split("\n").sort();
    rmSync(join(dir, "answers.txt"));
    return answers;
  };
  const api = await upstream();

  const live = await runVitest(dir, { upstream: api, args: ["--pool=forks"] });
  expect(live.code, live.output).toBe(0);
  const recorded = takeAnswers();
  expect(new Set(recorded.map((line) => line.split(": ")[1])).size).toBe(200);
  expect(recordingsIn(join(dir, "recordings"))).toHaveLength(200);
  const onDisk = everythingIn(join(dir, "recordings"));

  const replay = await runVitest(dir, { args: ["--pool=threads", "--no-isolate", "--sequence.shuffle"] });
  expect(replay.code, replay.output).toBe(0);
  expect(replay.stderr).toContain("200 replayed, 0 recorded, 0 missed");
  expect(takeAnswers()).toEqual(recorded);
  expect(api.requests).toHaveLength(200);
  expect(everythingIn(join(dir, "recordings"))).toBe(onDisk);
});
