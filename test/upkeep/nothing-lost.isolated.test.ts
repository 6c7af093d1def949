import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../src/store/store.ts";
import { findMarked, remove } from "../../src/upkeep/prune/removal.ts";
import { rekeySession } from "../../src/upkeep/rekey/rekey-session.ts";
import { respool, serve, startNode, testWithSignals } from "../support/cli.ts";
import { gate } from "../support/gate.ts";
import { responseFor, says } from "../support/replies.ts";
import {
  filesIn,
  proxy,
  recordingsIn,
  repository,
  temporaryDir,
  upstream,
  writeFiles,
} from "../support/setting.ts";
import { imported } from "./import/support.ts";

const disk = vi.hoisted(() => ({ errors: {} }));
vi.mock("node:fs", async (importOriginal) => {
  const real = await importOriginal();
  const failing =
    (name) =>
    (...args) => {
      const code = disk.errors[name];
      if (code) throw Object.assign(new Error(code), { code });
      return real[name](...args);
    };
  return {
    ...real,
    linkSync: failing("linkSync"),
    writeFileSync: failing("writeFileSync"),
    renameSync: failing("renameSync"),
  };
});
function failOn(name, code) {
  disk.errors[name] = code;
  onTestFinished(() => delete disk.errors[name]);
}

const LOOSE = { ignore: ["temperature"] };
const bodyOf = (input) => ({ model: "m", input, temperature: 1 });
const ask = async ({ post }, input) => (await (await post(bodyOf(input))).json()).output?.[0].content[0].text;

function harOf(pairs) {
  const json = { mimeType: "application/json" };
  const entries = pairs.map(([input, answer]) => ({
    request: {
      method: "POST",
      url: "https://api.openai.com/v1/responses",
      headers: [],
      postData: { ...json, text: JSON.stringify(bodyOf(input)) },
    },
    response: {
      status: 200,
      headers: [{ name: "content-type", value: "application/json" }],
      content: { ...json, text: JSON.stringify(responseFor(bodyOf(input), [says(answer)])) },
    },
  }));
  return JSON.stringify({ log: { entries } });
}

async function folder(session = "shop") {
  const [dir, live] = [temporaryDir(), await upstream()];
  const store = new Store(dir);
  const start = (options) => proxy({ dir, session, upstream: live.url, ...options });
  const pass = async (inputs, { passed = true, ...options } = {}) => {
    const started = await start(options);
    const answers = [];
    for (const input of inputs) answers.push(await ask(started, input));
    await started.close({ passed });
    return answers;
  };
  const rekey = (rules) => rekeySession(store.session(session), rules, { secrets: [], dryRun: false });
  const prune = async (removals = findMarked(store).removals) => {
    for (const removal of removals) await remove(store, removal);
  };
  const answers = () =>
    recordingsIn(dir)
      .map((file) => /(Answer|Imported) \d+/.exec(fs.readFileSync(join(dir, file), "utf8"))[0])
      .sort();
  return { dir, live, store, start, pass, rekey, prune, answers };
}

/** Rules under which a rekey stops at its first recording, until `resume` opens. */
function pausing(rules) {
  const [paused, resume] = [gate(), gate()];
  const key = async ({ body }) => {
    paused.open();
    await resume.opened;
    return body;
  };
  return { rules: { ...rules, key }, paused, resume };
}

function ownedByDeletedTest(dir, session) {
  const path = join(dir, session, "session.json");
  const test = { file: "../old.test.js", config: "." };
  fs.writeFileSync(path, JSON.stringify({ ...JSON.parse(fs.readFileSync(path, "utf8")), test }));
}

test("recordings that were moved after their test file was renamed survive prune, also after a new run", async () => {
  const { dir, pass, prune, answers } = await folder("old.test.js/a");
  await pass(["one", "two"]);
  ownedByDeletedTest(dir, "old.test.js/a");
  fs.renameSync(join(dir, "old.test.js"), join(dir, "new.test.js"));
  await prune();
  await pass(["one", "two", "three"], { session: "new.test.js/a" });
  await prune();
  expect(answers()).toEqual(["Answer 1", "Answer 2", "Answer 3"]);
});

test("a recording that was moved into the session of a deleted test survives prune", async () => {
  const { dir, pass, prune, answers } = await folder();
  await pass(["one"]);
  await pass(["two"], { session: "other" });
  ownedByDeletedTest(dir, "shop");
  const [moved] = recordingsIn(join(dir, "other"));
  fs.renameSync(join(dir, "other", moved), join(dir, "shop", moved));
  await prune();
  expect(answers()).toEqual(["Answer 2"]);
});

test.for([
  ["a failing run replayed it", ({ pass }) => pass(["old"], { passed: false })],
  ["a proxy that is still running replayed it", async ({ start }) => ask(await start(), "old")],
  ["what replaced it is gone", ({ dir }) => fs.rmSync(join(dir, recordingsIn(dir)[0]))],
  [
    "it was recorded anew on another branch",
    async ({ dir, pass }) => {
      const manifest = fs.readFileSync(join(dir, "shop/session.json"));
      await pass(["old"], { mode: "record" });
      writeFiles(dir, { "shop/session.json": manifest });
    },
  ],
])("prune keeps a recording marked obsolete when %s", async ([, since]) => {
  const shop = await folder();
  await shop.pass(["old"]);
  await shop.pass(["new"]);
  const listed = findMarked(shop.store).removals;
  expect(listed).toHaveLength(1);
  await since(shop);
  await shop.prune(listed);
  await shop.prune();
  expect(recordingsIn(shop.dir)).toContainEqual(expect.stringMatching(/^shop\/old\./));
});

test("a run that prunes leaves what another proxy recorded meanwhile", async () => {
  const { start, answers } = await folder();
  // Each run stands for the same test, since a run never judges the recordings of another.
  async function runAsking(input) {
    const { url } = await start();
    const post = async (to, body) => (await fetch(to, { method: "POST", body: JSON.stringify(body) })).json();
    const runs = url.replace("/v1", "/_respool/runs");
    const run = await post(runs, {});
    await post(`${run.url}/responses`, bodyOf(input));
    return { finish: (ending) => post(`${runs}/${run.id}/finish`, ending) };
  }
  await (await runAsking("stale")).finish({ passed: true });
  const mine = await runAsking("mine");
  await new Promise((resolve) => setTimeout(resolve, 20));
  await (await runAsking("theirs")).finish({ passed: false });
  expect((await mine.finish({ passed: true, prune: true })).pruned).toHaveLength(1);
  expect(answers()).toEqual(["Answer 2", "Answer 3"]);
});

test("record on one test of a pool leaves the other takes", async () => {
  const { pass, answers } = await folder("default");
  await pass(["same", "same"]);
  await pass(["same"], { mode: "record" });
  expect(answers()).toEqual(["Answer 2", "Answer 3"]);
});

testWithSignals("Ctrl-C of serve --mode record leaves the other takes", async () => {
  const { dir, live, pass, answers } = await folder();
  await pass(["same", "same"]);
  const served = await serve(["--mode", "record", "--session", "shop", "--dir", dir, "--upstream", live.url]);
  await fetch(`${served.url}/responses`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(bodyOf("same")),
  });
  served.child.kill("SIGINT");
  await served.done;
  expect(answers()).toEqual(["Answer 2", "Answer 3"]);
});

test("two rekeys at once lose and double nothing, and leave no lock", async () => {
  const { dir, pass, rekey, answers } = await folder();
  const recorded = await pass(["a", "a", "b", "c"]);
  const slow = pausing(LOOSE);
  const first = rekey(slow.rules);
  await slow.paused.opened;
  const second = rekey(LOOSE);
  slow.resume.open();
  expect((await Promise.all([first, second])).map(({ changes }) => changes.length)).toEqual([4, 0]);
  expect(answers()).toEqual(recorded);
  expect(fs.readdirSync(join(dir, "shop")).filter((name) => name.startsWith("."))).toEqual([]);
});

test.for([
  ["under the name that it is about to give", LOOSE, ["Answer 1", "Answer 2"]],
  ["over the file that it is about to remove", { mode: "record" }, ["Answer 2"]],
])("a rekey keeps what a proxy records %s", async ([, options, expected]) => {
  const { pass, rekey, answers } = await folder();
  await pass(["a"]);
  const slow = pausing(LOOSE);
  const rekeying = rekey(slow.rules);
  await slow.paused.opened;
  await pass(["a"], options);
  slow.resume.open();
  await rekeying;
  expect(answers()).toEqual(expected);
});

test("a rekey that is completed later keeps what was recorded in between", async () => {
  const { pass, rekey, answers } = await folder();
  await pass(["a"]);
  failOn("linkSync", "EIO");
  // The plan gets its name, and then the disk fails.
  Object.defineProperty(disk.errors, "renameSync", {
    configurable: true,
    get: vi.fn().mockReturnValueOnce(undefined).mockReturnValue("EIO"),
  });
  await expect(rekey(LOOSE)).rejects.toThrow("EIO");
  disk.errors = {};
  await pass(["a"], { ...LOOSE, passed: false });
  await rekey(LOOSE);
  expect(answers()).toEqual(["Answer 1", "Answer 2"]);
});

test("a killed holder of the lock leaves no file, and blocks only until the lock is stale", async () => {
  const { dir, pass, rekey } = await folder();
  await pass(["a"]);
  const before = filesIn(dir);
  const script = `import url from "node:url";
    const { Store } = await import(url.pathToFileURL(process.argv[1] + "/store.js"));
    const { whileLocked } = await import(url.pathToFileURL(process.argv[1] + "/staging.js"));
    await whileLocked(new Store(process.argv[2]).session("shop"), () => process.kill(process.pid, "SIGKILL"));`;
  await startNode(["--input-type=module", "-e", script, join(repository, "dist/store"), dir]).done;
  expect(filesIn(dir)).toEqual(before);
  const sevenSecondsAgo = new Date(Date.now() - 7000);
  fs.utimesSync(join(dir, "shop/.upkeep.lock"), sevenSecondsAgo, sevenSecondsAgo);
  expect((await rekey(LOOSE)).changes).toHaveLength(1);
});

test("two imports at once, or one after a gap in the takes, double nothing", async () => {
  const { dir, answers } = await folder("default");
  const pairs = Array.from({ length: 40 }, (_, at) => ["same", `Imported ${at}`]);
  const cwd = temporaryDir();
  writeFiles(cwd, { "a.har": harOf(pairs) });
  const once = () => respool(["import", "a.har", "--dir", dir, "--session", "default"], { cwd });
  expect((await Promise.all([once(), once()])).map(({ code }) => code)).toEqual([0, 0]);
  fs.rmSync(
    join(
      dir,
      recordingsIn(dir).find((file) => file.endsWith(".2.json")),
    ),
  );
  await once();
  expect(answers()).toEqual(pairs.map(([, answer]) => answer).sort());
});

test.skipIf(process.platform === "win32")(
  "Ctrl-C in an import leaves all of a session or none, and no temporary folder",
  async () => {
    const [cwd, TMPDIR] = [temporaryDir(), temporaryDir()];
    writeFiles(cwd, {
      "a.har": harOf(Array.from({ length: 2000 }, (_, at) => [`Question ${at}`, "Imported 1"])),
    });
    const { child, done } = startNode([join(repository, "dist/cli/main.js"), "import", "a.har"], {
      cwd,
      env: { TMPDIR },
    });
    const staging = () => fs.readdirSync(TMPDIR).filter((name) => name.startsWith("respool-import"));
    await vi.waitUntil(() => staging().length > 0, { timeout: 10_000, interval: 10 });
    child.kill("SIGINT");
    expect((await done).code).toBe(130);
    expect([1, 2001]).toContain(filesIn(cwd).length);
    expect(staging()).toEqual([]);
  },
);

test.for(["EPERM", "ENOTSUP"])(
  "without hard links (%s), two proxies record every take, and rekey works",
  async (code) => {
    const { dir, start, rekey, answers } = await folder("default");
    failOn("linkSync", code);
    const proxies = [await start({ mode: "auto" }), await start({ mode: "auto" })];
    const given = await Promise.all([...proxies, ...proxies].map((started) => ask(started, "same")));
    await rekey(LOOSE);
    expect(answers()).toEqual([...new Set(given)].sort());
    expect(fs.readdirSync(join(dir, "default"))).toHaveLength(answers().length);
  },
);

test("a permission error does not advise freeing space", async () => {
  const { start } = await folder();
  const started = await start();
  failOn("writeFileSync", "EACCES");
  const message = await (await started.post(bodyOf("a"))).text();
  expect(message).toContain("Make the folder writable");
  expect(message).not.toContain("space");
});

test("ls, check and rekey see a symlinked session folder once, and no link makes them loop", async () => {
  const { dir, pass, store } = await folder();
  await pass(["a"]);
  await pass(["b"], { session: "real" });
  const outside = join(temporaryDir(), "shop");
  fs.renameSync(join(dir, "shop"), outside);
  const links = {
    shop: outside,
    "shop/self": outside,
    "shop/back": dir,
    alias: join(dir, "real"),
    up: join(dir, ".."),
    broken: join(dir, "none"),
  };
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(dir, name), "junction");
  expect(store.sessions().map(({ name }) => name)).toEqual(["real", "shop"]);

  const cwd = temporaryDir();
  writeFiles(cwd, { "respool.config.mjs": `export default ${JSON.stringify({ dir, ...LOOSE })}` });
  const outputs = await Promise.all(
    [["ls"], ["check"], ["rekey", "--dry-run"]].map((args) => respool(args, { cwd })),
  );
  for (const { stdout, stderr } of outputs) expect(stdout + stderr).toContain("shop");
});

test("any interleaving of record, rekey, prune and import loses no answer", { timeout: 60_000 }, async () => {
  const step = fc.record({
    kind: fc.constantFrom("record", "rekey", "prune", "import"),
    loose: fc.boolean(),
    input: fc.constantFrom("a", "b", "junk"),
    delay: fc.nat(12),
  });
  const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 8 }), async (steps) => {
      const { dir, pass, rekey, prune, answers } = await folder("default");
      const needed = new Set(await pass(["a", "a", "b"]));
      // A pool has no marks of its own, so prune is given one recording that nobody asks for again.
      await pass(["obsolete"]);
      const files = new Store(dir).session("default").files();
      const [obsolete, used] = [files.slice(-1), files.slice(0, -1)];
      writeFiles(dir, {
        "default/session.json": JSON.stringify({ respool: 1, session: "default", used, obsolete }),
      });
      const act = async ({ kind, loose, input, delay }, at) => {
        const rules = loose ? LOOSE : {};
        await wait(delay);
        if (kind === "prune") await prune();
        else if (kind === "rekey")
          await rekey({ ...rules, key: ({ body }) => wait(delay / 2).then(() => body) });
        else if (kind === "record")
          for (const answer of await pass([input, input, input], rules)) needed.add(answer);
        else {
          expect(await imported(harOf([[input, `Imported ${at}`]]), { dir, ...rules })).toMatchObject({
            imported: 1,
          });
          needed.add(`Imported ${at}`);
        }
      };
      await Promise.all(steps.map(act));
      expect(answers().filter((answer) => answer !== "Answer 4")).toEqual([...needed].sort());
    }),
    { seed: 12, numRuns: 25 },
  );
});
