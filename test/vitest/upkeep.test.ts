import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { respool } from "../support/cli.ts";
import { everythingIn, filesIn, proxy, upstream, writeFiles } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../support/vitest-project.ts";

vi.setConfig({ testTimeout: SEVERAL_RUNS_MS });

const asking = (declaration, ...inputs) =>
  `${declaration}, async () => { for (const input of ${JSON.stringify(inputs)}) await ask(input); });\n`;
const ONE_WORKER = { isolate: false, maxWorkers: 1 };
const listed = async (cwd, ...args) => {
  const { sessions } = JSON.parse((await respool(["prune", "--json", ...args], { cwd })).stdout);
  return sessions.map(({ session, reason }) => [session, reason]);
};

test("three calls recorded, the test now makes two: the third is listed as obsolete, and -u drops it even in CI", async () => {
  const dir = vitestProject({ "a.test.js": asking('test("chat"', "one", "two", "three") });
  const recordings = join(dir, "recordings");
  const api = await upstream();
  await runVitest(dir, { upstream: api });
  const onDisk = everythingIn(recordings);

  writeFiles(dir, { "a.test.js": asking('test("chat"', "one", "two") });
  // A strict mode that somebody chose outranks -u.
  const strict = await runVitest(dir, { env: { RESPOOL_MODE: "strict" }, args: ["-u"] });
  expect(strict.code, strict.output).toBe(0);
  expect(strict.stderr).toMatch(
    /1 obsolete recording\..*\n {2}recordings\/a\.test\.js\/chat\/three\.\w+\.json/,
  );
  expect(everythingIn(recordings)).toBe(onDisk);

  writeFiles(dir, { "a.test.js": asking('test("chat"', "one", "two", "four") });
  const update = await runVitest(dir, { upstream: api, env: { CI: "1" }, args: ["-u"] });
  expect(update.stderr).toContain("2 replayed, 1 recorded");
  expect(update.stderr).toMatch(/Removed 1 obsolete recording:\n.*three/);
  expect(sessionsIn(recordings)).toEqual({ "a.test.js/chat": ["four", "one", "two"] });
});

test("prune takes the sessions of deleted and renamed tests, and a partial or failed run costs no other test anything", async () => {
  const shared = '{ meta: { respool: { session: "pool" } } }';
  const files = {
    "a.test.js": asking('test("one"', "1") + asking('test("two"', "2") + asking('test("old title"', "3"),
    "b.test.js": `describe("s", () => { beforeAll(() => ask("hook")); ${asking('test("inner"', "4")} });
      ${asking(`test("once", ${shared}`, "5")} ${asking(`test("twice", ${shared}`, "5", "5")}`,
    "c.test.js": asking('test("c"', "6", "7") + asking('test("after"', "8"),
    "d.test.js": asking('test("d"', "9"),
    "e.test.js": asking('test("e"', "10"),
  };
  const dir = vitestProject(files, ONE_WORKER);
  const recordings = join(dir, "recordings");
  const api = await upstream();
  const foreign = await proxy({ dir: recordings, upstream: api.url, session: "a.test.js/by-hand" });
  await foreign.post({ model: "m", input: "not a test's" });
  await foreign.close();
  await runVitest(dir, { upstream: api });
  const all = sessionsIn(recordings);
  expect(Object.keys(all)).toHaveLength(11);

  // One test of many, recorded afresh in a session that it shares.
  const filtered = await runVitest(dir, {
    upstream: api,
    env: { RESPOOL_MODE: "record" },
    args: ["-t", "once|one", "--shard=1/1", "-u"],
  });
  expect(filtered.stderr).toContain("2 recorded");
  expect(await listed(dir, "--yes")).toEqual([]);

  writeFiles(dir, {
    "a.test.js": asking('test.only("one"', "1"),
    "c.test.js": 'test("c", async () => { await ask("6"); throw new Error("stops early"); });',
    "d.test.js": 'throw new Error("cannot be collected");',
  });
  const failed = await runVitest(dir, { upstream: api, args: ["-u"] });
  expect(failed.code).toBe(1);
  expect(await listed(dir, "--yes")).toEqual([]);
  expect(sessionsIn(recordings)).toEqual(all);

  const renamed =
    asking('test.only("one"', "1") + asking('test("two"', "2") + asking('test("new title"', "3");
  writeFiles(dir, {
    ...files,
    "a.test.js": renamed,
    "b.test.js": 'describe.skipIf(true)("s", () => {}); test("silent", () => {});',
    "c.test.js": `test("c", async ({ skip }) => { await ask("6"); skip(); }); ${asking('test.skip("after"', "8")}`,
  });
  rmSync(join(dir, "d.test.js"));
  renameSync(join(dir, "e.test.js"), join(dir, "f.test.js"));
  const passed = await runVitest(dir, { upstream: api, args: ["-u"] });
  expect(passed.code, passed.output).toBe(0);
  expect(passed.stderr).toContain("2 obsolete sessions whose test no longer exists");
  const filesGone = [["d.test.js/d", "file_gone"]];

  // The old title is back, though no run has seen it yet.
  writeFiles(dir, { "a.test.js": files["a.test.js"] });
  expect(await listed(dir)).toEqual(filesGone);

  writeFiles(dir, { "a.test.js": renamed.replaceAll("\n", "\r\n") });
  expect(await listed(dir, "--yes")).toEqual([["a.test.js/old title", "test_gone"], ...filesGone]);
  const { "a.test.js/old title": _a, "d.test.js/d": _d, "e.test.js/e": _e, ...kept } = all;
  expect(sessionsIn(recordings)).toEqual({ ...kept, "f.test.js/e": ["10"] });
  expect(filesIn(recordings).filter((file) => /old-title|^[de]\./.test(file))).toEqual([]);
});
