import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { valuesOfEnvironment } from "../../src/client/environment-values.ts";
import { Store } from "../../src/store/store.ts";
import { checkSession } from "../../src/upkeep/check/check-session.ts";
import { rekeySession } from "../../src/upkeep/rekey/rekey-session.ts";
import { DIALECTS, exchange } from "../support/cassettes.ts";
import { callTool } from "../support/cycle.ts";
import { downgrade } from "../support/format-1.ts";
import { API_KEY, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { imported } from "../upkeep/import/support.ts";

const hi = { model: "gpt-5", input: "Hi" };
const withProperties = (...names) => ({
  ...hi,
  tools: [{ parameters: { properties: Object.fromEntries(names.map((name) => [name, {}])) } }],
});
const beta = (value) => [hi, { headers: { "openai-beta": value } }];

/** A session of format 1 with these requests. `play` gives the number of each answer, or `miss`. */
async function inFormat1(requests, script) {
  const dir = temporaryDir();
  const { url } = await upstream(script);
  const play = async (bodies, mode = "strict", options = {}) => {
    const started = await proxy({ dir, session: "s", upstream: url, mode, ...options });
    const answers = [];
    for (const request of bodies) {
      const reply = await started.post(...[request].flat());
      const text = await reply.text();
      answers.push(reply.ok ? Number(/Answer (\d+)/.exec(text)[1]) : "miss");
    }
    await started.close({ passed: true });
    return answers;
  };
  await play(requests, "auto");
  await downgrade(dir);
  const session = new Store(dir).session("s");
  return {
    dir,
    play,
    session,
    formats: () =>
      session
        .files()
        .map((file) => session.read(file).respool)
        .sort(),
    rekey: (rules = {}) => rekeySession(session, rules, { dryRun: false }),
    check: () => checkSession({ session, files: session.files() }, {}, {}),
  };
}

test("takes of format 1 are served in order, count as used, and start over under cycle", async () => {
  const { play, session } = await inFormat1([hi, hi]);
  expect(await play([hi, hi], "auto")).toEqual([1, 2]);
  expect(session.readManifest()).toMatchObject({ respool: 1, obsolete: [] });
  expect(await play([hi, hi, hi])).toEqual([1, 2, "miss"]);
  expect(await play([hi, hi, hi, hi, hi], "strict", { repeat: "cycle" })).toEqual([1, 2, 1, 2, 1]);
});

test("a further take goes behind those of format 1, and rekey keeps that order", async () => {
  const { play, formats, rekey, check } = await inFormat1([hi, hi]);
  expect(await play([hi, hi, hi], "auto")).toEqual([1, 2, 3]);
  expect(formats()).toEqual([1, 1, 2]);
  expect(await play([hi, hi, hi])).toEqual([1, 2, 3]);
  expect((await check()).problems).toEqual([]);
  await rekey();
  expect(formats()).toEqual([2, 2, 2]);
  expect(await play([hi, hi, hi])).toEqual([1, 2, 3]);
});

test("once a request is recorded anew, no old take is served, not even after rekey", async () => {
  const { play, formats, rekey } = await inFormat1([hi, hi]);
  expect(await play([hi], "record")).toEqual([3]);
  expect(await play([hi, hi])).toEqual([3, "miss"]);
  await rekey();
  expect(formats()).toEqual([1, 1, 2]);
  expect(await play([hi, hi])).toEqual([3, "miss"]);
});

test("requests that differ only in a header get the takes that they shared", async () => {
  const { play } = await inFormat1([beta("a"), beta("b")]);
  expect(await play([beta("a"), beta("b"), beta("c")])).toEqual([1, 2, "miss"]);
});

test("spellings that had keys of their own keep their answers", async () => {
  const requests = [hi, { ...hi, temperature: null }];
  const { play, rekey } = await inFormat1(requests);
  expect(await play(requests)).toEqual([1, 2]);
  await rekey();
  expect(await play(requests)).toEqual([1, 2]);
});

test("a file whose properties are in another order is passed over", async () => {
  const [ab, ba] = [withProperties("a", "b", "c"), withProperties("b", "a", "c")];
  const { play } = await inFormat1([ab, ba]);
  expect(await play([ba, withProperties("c", "b", "a"), ab])).toEqual([2, "miss", 1]);
  expect(
    await play([withProperties("c", "b", "a")], "strict", { unordered: ["tools[*].parameters.properties"] }),
  ).toEqual([1]);
});

test("a file whose long integers are in other places is not served", async () => {
  const body = (a, b) => `{"input":"Hi","a":900719925474099200${a},"b":900719925474099200${b}}`;
  const { play } = await inFormat1([body(1, 2)]);
  expect(await play([body(2, 1), body(1, 2)])).toEqual(["miss", 1]);
});

test("a part of a file does not answer a request for the whole, or for less", async () => {
  const range = (bytes) => [
    hi,
    { path: "/future/content", headers: bytes ? { range: `bytes=${bytes}` } : {} },
  ];
  const { play } = await inFormat1(
    [range("0-7")],
    ({ response }) => void response.writeHead(206).end("Answer 1"),
  );
  expect(await play([range(), range("0-3"), range("0-7")])).toEqual(["miss", "miss", 1]);
});

test("a tool's takes of format 1 are served, and followed by new ones", async () => {
  const dir = temporaryDir();
  let runs = 0;
  const call = async (times, mode) => {
    const started = await proxy({ dir, mode, upstream: "http://127.0.0.1:9/v1" });
    const results = [];
    while (results.length < times) results.push(await callTool(started, "next", { of: "a" }, () => ++runs));
    return results;
  };
  await call(1, "auto");
  await downgrade(dir);
  expect(await call(2, "auto")).toEqual([1, 2]);
  expect(await call(2, "strict")).toEqual([1, 2]);
});

test("rekey upgrades what holds all that key 2 needs, and check lists the rest without a problem", async () => {
  const loose = [{ ...hi, input: `Use ${API_KEY}` }, [hi, { path: "/assistants" }], withProperties("1", "2")];
  const { play, formats, rekey, check } = await inFormat1([hi, ...loose]);
  const before = await check();
  expect(before.problems).toEqual([]);
  expect(before.upgradable).toBe(1);
  expect(before.loose.map(({ lacks }) => lacks).sort()).toEqual([
    "its request's headers",
    "the order of properties with numbers for names",
    "which values it redacted",
  ]);
  await rekey();
  expect(formats()).toEqual([1, 1, 1, 2]);
  expect((await rekey()).changes).toEqual([]);
  expect(await play([hi, ...loose])).toEqual([1, 2, 3, 4]);
});

test("a miss says that the takes of format 1 ran out", async () => {
  const { dir } = await inFormat1([hi]);
  const { post } = await proxy({ dir, session: "s" });
  await post(hi);
  expect(await (await post(hi)).text()).toContain("recorded 1, asked 2");
});

test("a damaged file of format 1 is an error, and no miss", async () => {
  const { dir } = await inFormat1([hi]);
  const file = join(dir, recordingsIn(dir)[0]);
  writeFileSync(file, readFileSync(file, "utf8").slice(0, 200));
  expect(await (await (await proxy({ dir, session: "s" })).post(hi)).text()).toContain("not valid JSON");
});

test("an import goes behind the takes of format 1, and does not repeat them", async () => {
  const [first, second] = [exchange("Hello", "Answer 1"), exchange("Hello", "Answer 2")];
  const { dir } = await imported(DIALECTS.vcrpy([first]));
  await downgrade(dir);
  expect(await imported(DIALECTS.vcrpy([first]), { dir })).toMatchObject({ imported: 0, unchanged: 1 });
  expect(await imported(DIALECTS.vcrpy([second]), { dir })).toMatchObject({ imported: 1, laterTakes: 1 });
  const { post } = await proxy({ dir });
  expect(await (await post(first.sent)).text()).toContain("Answer 1");
  expect(await (await post(first.sent)).text()).toContain("Answer 2");
});

test("a value that only format 1 took for a secret still matches, from the proxy's environment or the app's", async () => {
  const name = "gpt-4o-mini-2024-07-18";
  const asked = { ...hi, input: `Is ${name} fast?` };
  const { dir, play } = await inFormat1([{ ...hi, input: "Is [redacted] fast?" }]);
  expect(await play([asked])).toEqual(["miss"]);

  const { url } = await proxy({ dir });
  const body = JSON.stringify({ session: "s", ...valuesOfEnvironment({ FIRST_PASS_MODEL: name }) });
  const headers = { "content-type": "application/json" };
  await fetch(new URL("/_respool/runs", url), { method: "POST", headers, body });
  const init = { method: "POST", headers: { "x-respool-session": "s" }, body: JSON.stringify(asked) };
  expect(await (await fetch(`${url}/responses`, init)).text()).toContain("Answer 1");

  vi.stubEnv("FIRST_PASS_MODEL", name);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await play([asked])).toEqual([1]);
});
