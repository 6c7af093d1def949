import { rmSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { calls } from "../support/replies.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";

const ask = async ({ openai }, input = "Roll a die", more = {}) =>
  (await openai.responses.create({ model: "gpt-5", input, ...more }, { maxRetries: 0 })).output_text;
const times = (count, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)));
const takeNumbers = (dir) =>
  recordingsIn(dir)
    .map((file) => Number(/\.(\d{1,3})\.json$/.exec(file)?.[1] ?? 1))
    .sort((a, b) => a - b);

test("a tool loop is two recordings, and its replay ends after exactly two requests", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ body }) => (body.input.length === 1 ? calls("weather") : "Sunny."));
  async function loop({ openai }) {
    const input = [{ role: "user", content: "Weather?" }];
    for (;;) {
      const { output, output_text } = await openai.responses.create({ model: "gpt-5", input });
      if (output[0].type !== "function_call") return output_text;
      input.push(output[0], { type: "function_call_output", call_id: output[0].call_id, output: "sun" });
    }
  }
  await loop(await proxy({ dir, upstream: live.url }));
  expect(recordingsIn(dir)).toHaveLength(2);

  const replaying = await proxy({ dir });
  expect(await loop(replaying)).toBe("Sunny.");
  expect((await replaying.close()).counts).toMatchObject({ replayed: 2, missed: 0 });
});

test("one body three times is three upstream calls, three takes, and a miss the fourth time", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ number }) => "ABC"[number - 1]);
  const recording = await proxy({ dir, upstream: live.url });
  expect([await ask(recording), await ask(recording), await ask(recording)]).toEqual(["A", "B", "C"]);

  const replaying = await proxy({ dir });
  expect([await ask(replaying), await ask(replaying), await ask(replaying)]).toEqual(["A", "B", "C"]);
  await expect(ask(replaying)).rejects.toThrow("recorded 3, asked 4");
});

test("cycle starts used-up takes over, and says so once", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ number }) => "AB"[number - 1]);
  const recording = await proxy({ dir, upstream: live.url });
  await ask(recording);
  await ask(recording);

  const cycling = await proxy({ dir, upstream: live.url, repeat: "cycle" });
  let answers = "";
  for (let count = 0; count < 5; count++) answers += await ask(cycling);
  expect(answers).toBe("ABABA");
  expect(cycling.logs.filter((line) => line.includes("starting over"))).toHaveLength(1);
});

test("50 identical requests at once are 50 takes, none lost or served twice", async () => {
  const dir = temporaryDir();
  const recording = await proxy({ dir, upstream: (await upstream()).url });
  const recorded = await times(50, () => ask(recording));
  expect(new Set(recorded).size).toBe(50);

  const replaying = await proxy({ dir });
  expect((await times(50, () => ask(replaying))).sort()).toEqual(recorded.sort());
});

test("takes that come to nothing among concurrent ones leave no gap", async () => {
  const dir = temporaryDir();
  const allArrived = gate();
  const live = await upstream(async ({ number, response }) => {
    if (number === 12) allArrived.open();
    await allArrived.opened;
    return number % 3 === 1 ? sendError(response, 500) : `Answer ${number}`;
  });
  const recording = await proxy({ dir, upstream: live.url });
  await times(12, () => ask(recording).catch(() => "failed"));
  expect(takeNumbers(dir)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
});

test("two follow-ups with different previous_response_id each get their own answer", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ body }) => `After ${body.previous_response_id}`);
  const followUp = (through, id) => ask(through, "and you?", { previous_response_id: id });
  const recording = await proxy({ dir, upstream: live.url });
  await followUp(recording, "resp_a");
  await followUp(recording, "resp_b");

  const replaying = await proxy({ dir });
  expect(await followUp(replaying, "resp_b")).toBe("After resp_b");
  expect(await followUp(replaying, "resp_a")).toBe("After resp_a");
});

test("eight workers with one body and eight sessions each get their own answer", async () => {
  const dir = temporaryDir();
  const byPath = ({ url }, index) => ({
    openai: new OpenAI({ apiKey: "test", baseURL: url.replace("/v1", `/s/worker%20${index}/v1`) }),
  });
  const byHeader = ({ url }, index) => ({
    openai: new OpenAI({
      apiKey: "test",
      baseURL: url,
      defaultHeaders: { "x-respool-session": `worker ${index}` },
    }),
  });
  const recording = await proxy({ dir, upstream: (await upstream()).url });
  const recorded = await times(8, (index) => ask(byPath(recording, index)));
  expect(new Set(recorded).size).toBe(8);

  const replaying = await proxy({ dir });
  expect((await times(8, (index) => ask(byHeader(replaying, 7 - index)))).reverse()).toEqual(recorded);
});

test("record replaces takes, and drops the higher ones only after a passing run", async () => {
  const dir = temporaryDir();
  const { url } = await upstream();
  const session = "dice";
  const first = await proxy({ dir, session, upstream: url });
  await times(3, () => ask(first));

  const failing = await proxy({ dir, session, upstream: url, mode: "record" });
  await ask(failing);
  await failing.close({ passed: false });
  expect(takeNumbers(dir)).toEqual([1, 2, 3]);

  const passing = await proxy({ dir, session, upstream: url, mode: "record" });
  await ask(passing);
  await passing.close();
  expect(takeNumbers(dir)).toEqual([1]);
  expect(await ask(await proxy({ dir, session }))).toBe("Answer 5");
});

test("deleting one file re-records that call alone", async () => {
  const dir = temporaryDir();
  const live = await upstream();
  const askBoth = async (through) => [await ask(through, "first"), await ask(through, "second")];
  await askBoth(await proxy({ dir, upstream: live.url }));
  rmSync(join(dir, recordingsIn(dir)[0]));
  expect(await askBoth(await proxy({ dir, upstream: live.url }))).toEqual(["Answer 3", "Answer 2"]);
});

test("under cycle, takes deleted while the proxy runs are recorded again from the first, once", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ number, response }) =>
    number === 3 ? sendError(response, 500) : `Answer ${number}`,
  );
  const cycling = await proxy({ dir, upstream: live.url, repeat: "cycle" });
  await times(2, () => ask(cycling));
  for (const file of recordingsIn(dir)) rmSync(join(dir, file));

  await expect(ask(cycling)).rejects.toMatchObject({ status: 500 });
  expect([await ask(cycling), await ask(cycling), await ask(cycling)]).toEqual(Array(3).fill("Answer 4"));
  expect(takeNumbers(dir)).toEqual([1]);
  expect((await cycling.close()).problems).toEqual([]);
});

test("a new run over a session starts its takes from the first", async () => {
  const dir = temporaryDir();
  await ask(await proxy({ dir, upstream: (await upstream()).url, session: "dice" }));
  const { url } = await proxy({ dir });
  const control = (route, body) =>
    fetch(url.replace("/v1", `/_respool/${route}`), { method: "POST", body: JSON.stringify(body) });
  for (let count = 0; count < 2; count++) {
    const run = await (await control("runs", { session: "dice" })).json();
    const client = { openai: new OpenAI({ apiKey: "test", baseURL: run.url }) };
    expect(await ask(client)).toBe("Answer 1");
    const report = await (await control(`runs/${run.id}/finish`, { passed: true })).json();
    expect(report).toMatchObject({ counts: { replayed: 1 }, problems: [], obsolete: [] });
    await expect(ask(client)).rejects.toThrow("after its run had finished");
  }
});
