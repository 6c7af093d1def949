import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { loadSession, stub, withSession } from "../../src/index.ts";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sessionsIn } from "../support/vitest-project.ts";

afterEach(() => vi.unstubAllEnvs());

async function setUp({ live = true, dir = temporaryDir() } = {}) {
  const started = await proxy({
    dir,
    upstream: live ? (await upstream(({ number }) => sleep(20, `Answer ${number}`))).url : undefined,
  });
  vi.stubEnv("RESPOOL_URL", started.url.replace(/\/v1$/, ""));
  const ask = (input) => started.openai.responses.create({ model: "m", input });
  const control = async (route, body) =>
    (
      await fetch(`${process.env.RESPOOL_URL}/_respool/${route}`, {
        method: "POST",
        body: JSON.stringify(body),
      })
    ).json();
  const askAt = (prefix, input) =>
    started.openai
      .withOptions({ baseURL: `${process.env.RESPOOL_URL}${prefix}/v1` })
      .responses.create({ model: "m", input });
  return { ...started, dir, ask, askAt, control };
}

test("it returns the function's result, and takes the calls of node:http too", async () => {
  const { dir, url } = await setUp();
  const status = await withSession(
    "plain",
    () =>
      new Promise((resolve) =>
        request(
          `${url}/responses`,
          { method: "POST", headers: { "content-type": "application/json" } },
          (reply) => reply.resume().on("end", () => resolve(reply.statusCode)),
        ).end('{"model":"m","input":"hi"}'),
      ),
  );
  expect(status).toBe(200);
  expect(sessionsIn(dir)).toEqual({ plain: ["hi"] });
});

test("a swallowed miss rejects, also when the test then fails for another reason", async () => {
  const { ask } = await setUp({ live: false });
  const swallow = () => ask("new").catch(() => {});
  await expect(withSession("a", swallow)).rejects.toThrow("No recording matches");
  const cause = new Error("expected an answer");
  await expect(withSession("a", () => swallow().then(() => Promise.reject(cause)))).rejects.toMatchObject({
    code: "miss",
    cause,
  });
  await expect(withSession("a", () => Promise.reject(cause))).rejects.toBe(cause);
});

test("an unused stub does not hide the error that came first", async () => {
  const { ask } = await setUp({ live: false });
  const failing = (fn) => withSession("a", () => stub({ text: "a" }, { when: "never" }).then(fn));
  await expect(failing(() => Promise.reject(new Error("My bug")))).rejects.toThrow(
    /^My bug\n\nA stub went unused/,
  );
  await expect(failing(() => ask("new"))).rejects.toThrow(/^\d+ No recording matches.*A stub went unused/s);
  await expect(failing(() => ask("new").catch(() => Promise.reject(new Error("My bug"))))).rejects.toThrow(
    /^No recording matches.*My bug\n\nA stub went unused/s,
  );
  await expect(withSession("a", () => stub({ text: "a" }), { passed: () => false })).resolves.toBeUndefined();
});

test.each([
  ["a pass", {}, 1],
  ["a failure that did not throw", { passed: () => false }, 2],
  ["a pass in a pool", { pool: true }, 2],
])("what %s leaves unused", async (_, options, current) => {
  const { dir, ask: askEarlier } = await setUp();
  await withSession("a", () => askEarlier("old"));
  const { ask } = await setUp({ dir });
  await withSession("a", () => ask("new"), options);
  expect((await loadSession("a", { dir, config: false })).conversations).toHaveLength(current);
});

test("two tests that share a name both keep their recordings, also when one runs alone", async () => {
  const dir = temporaryDir();
  for (const questions of [["first", "second"], ["second"], ["first"]]) {
    const { ask } = await setUp({ dir });
    for (const question of questions) await withSession("a", () => ask(question));
    expect((await loadSession("a", { dir, config: false })).obsolete).toEqual([]);
  }
});

test("two tests that were given one name do not make each other's recordings obsolete", async () => {
  const { dir, ask } = await setUp();
  await withSession("a", () => ask("first"));
  await withSession("a", () => ask("second"));
  expect((await loadSession("a", { dir, config: false })).conversations).toHaveLength(2);
});

test("with no proxy, or a wrong option, the function does not run", async () => {
  const fn = vi.fn();
  await expect(withSession("a", fn)).rejects.toThrow("npx respool run --");
  await setUp();
  await expect(withSession("a", fn, { mode: "offline" })).rejects.toThrow("options of withSession()");
  await expect(withSession(fn)).rejects.toThrow("Call it as withSession(name, fn");
  expect(fn).not.toHaveBeenCalled();
});

test("a run that claims gets the requests that name no session, until it finishes", async () => {
  const { dir, askAt, control } = await setUp();
  const { id } = await control("runs", { session: "claiming", claim: true });
  await askAt("", "during");
  await askAt("/s/named", "named");
  expect((await control("runs", { session: "second", claim: true })).error.message).toMatch(
    /"claiming".*a proxy and a backend/s,
  );
  await control(`runs/${id}/finish`, {});
  await askAt("", "after");
  expect(sessionsIn(dir)).toEqual({ claiming: ["during"], named: ["named"], default: ["after"] });
});

test("claims on a tag nest, and leave other callers alone", async () => {
  const { dir, askAt, control } = await setUp();
  await control("runs", { session: "outer", claim: "w1" });
  const { id } = await control("runs", { session: "inner", claim: "w1" });
  await askAt("/c/w1", "first");
  await askAt("/c/w2", "other");
  await askAt("/c/w1/s/named", "named");
  await control(`runs/${id}/finish`, {});
  await askAt("/c/w1", "second");
  expect(sessionsIn(dir)).toEqual({
    inner: ["first"],
    outer: ["second"],
    named: ["named"],
    default: ["other"],
  });
});

test("tests that share a session and ask the same at once get one answer, which is the recorded one", async () => {
  const { dir, ask } = await setUp();
  const answers = await Promise.all([1, 2, 3].map(() => withSession("a", () => ask("hi"), { pool: true })));
  expect(answers.map(({ output_text }) => output_text)).toEqual(Array(3).fill("Answer 1"));
  expect(sessionsIn(dir)).toEqual({ a: ["hi"] });
});
