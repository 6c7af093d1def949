import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { everythingIn, recordingsIn, upstream } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const TESTS = `
  test.concurrent.each([1, 2])("silent %i", () => {});
  test("asks", () => ask("kept"));
  test("falls silent", () => process.env.SILENT || ask("dropped"));
  test("named", () => fetch(process.env.RESPOOL_URL + "/s/a.test.js%2Fnamed/v1/responses", {
    method: "POST", headers: { "content-type": "application/json" }, body: '{"input":"by name"}',
  }).then((reply) => reply.text()));
  test("sets a key", () => { process.env.BILLING_TOKEN = "only-the-worker-knows-this"; });
  test("uses it", () => ask("use " + process.env.BILLING_TOKEN));`;

test("a test that falls silent keeps its recordings under -u, and a key set by an earlier test is redacted", async () => {
  const dir = vitestProject({ "a.test.js": TESTS });
  const recordings = join(dir, "recordings");
  const api = await upstream();
  const live = await runVitest(dir, { upstream: api });
  expect(live.code, live.output).toBe(0);
  expect(recordingsIn(recordings)).toHaveLength(4);
  expect(everythingIn(recordings)).not.toContain("only-the-worker");

  const updated = await runVitest(dir, { upstream: api, args: ["-u"], env: { SILENT: "1" } });
  expect(updated.code, updated.output).toBe(0);
  expect(sessionsIn(recordings)).toEqual({
    "a.test.js/asks": ["kept"],
    "a.test.js/falls silent": ["dropped"],
    "a.test.js/named": ["by name"],
    "a.test.js/uses it": ["use [redacted]"],
  });
  expect(api.requests).toHaveLength(4);
});

const REPLAYS = `
  const { CHANGED } = process.env;
  let release, late;
  test.concurrent.each([1, 2])("replays %i", (n) => ask("number " + n));
  test("asks less", async () => { await ask("kept"); if (!CHANGED) await ask("dropped"); });
  test("leaves a call behind", async () => {
    await ask("in time");
    late = new Promise((resolve) => { release = resolve; }).then(() => CHANGED && ask("in time")).catch(() => {});
  });
  test("made no call", async () => { release(); await late; });
  test("swallows a miss", async () => { await ask("hit"); if (CHANGED) await ask("new").catch(() => {}); });
  test.each(Array.from({ length: 60 }, (_, n) => n))("one of many %i", () => ask("many"));`;

test("in strict a swallowed miss, a late call and an unused recording are all reported", async () => {
  const dir = vitestProject({ "a.test.js": REPLAYS });
  const live = await runVitest(dir, { upstream: await upstream() });
  expect(live.code, live.output).toBe(0);

  const { code, output } = await runVitest(dir, { env: { CHANGED: "1" } });
  expect(code).toBe(1);
  expect(output).toMatch(/Tests +1 failed \| 65 passed/);
  expect(output).toMatch(/FAIL .*swallows a miss/);
  expect(output).toContain('session "a.test.js/leaves a call behind" after its run had finished');
  expect(output).toMatch(/asks-less.*dropped/);
  expect(output).toContain("65 replayed");
});
