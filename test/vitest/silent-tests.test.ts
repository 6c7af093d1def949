import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { everythingIn, recordingsIn, upstream } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const TESTS = `
  import { subscribe } from "node:diagnostics_channel";
  let calls = 0;
  subscribe("http.client.response.finish", ({ request }) => request.path.startsWith("/_respool/") && calls++);
  let before;
  test("first", () => { before = calls; });
  test.concurrent.each([1, 2])("silent %i", () => {});
  test("asks", async () => { expect(calls - before).toBe(0); await ask("kept"); });
  test("after it", () => expect(calls - before).toBe(1));
  test("falls silent", () => process.env.SILENT || ask("dropped"));
  test("named", () => fetch(process.env.RESPOOL_URL + "/s/a.test.js%2Fnamed/v1/responses", {
    method: "POST", headers: { "content-type": "application/json" }, body: '{"input":"by name"}',
  }).then((reply) => reply.text()));
  test("sets a key", () => { process.env.BILLING_TOKEN = "only-the-worker-knows-this"; });
  test("uses it", () => ask("use " + process.env.BILLING_TOKEN));`;

test("a silent test makes no call to the proxy, unless it has recordings to leave unused", async () => {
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
    "a.test.js/named": ["by name"],
    "a.test.js/uses it": ["use [redacted]"],
  });
  expect(api.requests).toHaveLength(4);
});

const REPLAYS = `
  import { subscribe } from "node:diagnostics_channel";
  const { CHANGED } = process.env;
  let [calls, before, release, late] = [0];
  subscribe("http.client.response.finish", ({ request }) => request.path.startsWith("/_respool/") && calls++);
  test("first", () => { before = calls; });
  test.concurrent.each([1, 2])("replays %i", (n) => ask("number " + n));
  test("asks less", async () => { await ask("kept"); if (!CHANGED) await ask("dropped"); });
  test("leaves a call behind", async () => {
    await ask("in time");
    late = new Promise((resolve) => { release = resolve; }).then(() => CHANGED && ask("in time")).catch(() => {});
  });
  test("made no call", async () => { if (CHANGED) expect(calls).toBe(before); release(); await late; });
  test("swallows a miss", async () => { await ask("hit"); if (CHANGED) await ask("new").catch(() => {}); });
  test.each(Array.from({ length: 60 }, (_, n) => n))("one of many %i", () => ask("many"));`;

test("in strict a test that only replays does not wait for the proxy, and nothing goes unreported", async () => {
  const dir = vitestProject({ "a.test.js": REPLAYS });
  const live = await runVitest(dir, { upstream: await upstream() });
  expect(live.code, live.output).toBe(0);

  const { code, output } = await runVitest(dir, { env: { CHANGED: "1" } });
  expect(code).toBe(1);
  expect(output).toMatch(/Tests +1 failed \| 66 passed/);
  expect(output).toMatch(/FAIL .*swallows a miss/);
  expect(output).toContain('session "a.test.js/leaves a call behind" after its run had finished');
  expect(output).toMatch(/asks-less.*dropped/);
  expect(output).toContain("65 replayed");
});
