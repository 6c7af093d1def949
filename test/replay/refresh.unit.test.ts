import { describe, expect, test } from "vitest";
import { proxyBackend } from "../../src/client/find-backend.ts";
import { resolveSettings } from "../../src/config/settings.ts";
import { loadSession } from "../../src/index.ts";
import { describeCounts } from "../../src/runs/report/journal.ts";
import { amend, markAccepted } from "../support/accepted.ts";
import { filesIn, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { chain, converse, lastText, model, pass, readRecordings } from "../support/state.ts";
import { sendError } from "../support/upstream.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

const asking =
  (...inputs) =>
  async (_openai, { post }) => {
    const answers = [];
    for (const input of inputs)
      answers.push((await (await post({ model, input })).json()).output?.[0].content[0].text);
    return answers;
  };

/** Records `app`, and marks the recordings of the question "first" as accepted. */
async function accepted(app, live) {
  live ??= await upstream();
  const strict = { dir: temporaryDir(), session: "test" };
  const auto = { ...strict, upstream: live.url };
  await pass(auto, app);
  markAccepted(strict.dir, "first");
  return { ...live, strict, auto, refresh: { ...auto, refresh: "accepted" } };
}
const marksIn = ({ dir }) => readRecordings(dir).filter((recording) => recording.accepted).length;

test("a replay of accepted answers says how many, and refresh does nothing offline", async () => {
  const app = asking("first", "second");
  const { strict } = await accepted(app);
  const { counts } = await pass({ ...strict, refresh: "accepted" }, app);
  expect(describeCounts(counts)).toMatch(/^2 replayed \(1 accepted earlier\), /);
});

test("just what is accepted is recorded anew, and the old answer never comes back", async () => {
  const app = asking("first", "second", "first");
  const { strict, auto, refresh, requests } = await accepted(app);
  const fresh = ["Answer 4", "Answer 2", "Answer 5"];
  for (const options of [refresh, refresh, auto, strict])
    expect(await pass(options, app)).toMatchObject({ result: fresh, problems: [] });
  expect(requests).toHaveLength(5);
  expect(marksIn(strict)).toBe(0);
});

test("an age refreshes only older recordings, and leaves the takes that the run did not get to", async () => {
  const { strict, auto } = await accepted(asking("old", "old", "first"));
  amend(strict.dir, "old", { recordedAt: "2020-01-01T00:00:00.000Z" });
  await pass({ ...auto, refresh: "90d" }, asking("old", "first"));
  const { result } = await pass(strict, asking("old", "old", "first"));
  expect(result).toEqual(["Answer 4", "Answer 2", "Answer 3"]);
});

test.for(["accepted", "0d"])("a take that comes round again is refreshed once (%s)", async (refresh) => {
  const { auto } = await accepted(asking("first"));
  const { result } = await pass({ ...auto, refresh, repeat: "cycle" }, asking("first", "first", "first"));
  expect(result).toEqual(["Answer 2", "Answer 2", "Answer 2"]);
});

test("a run that fails leaves the old answer, and no turn that followed the new one", async () => {
  const app = chain(["first", "second"]);
  const { strict, refresh } = await accepted(app);
  const before = [filesIn(strict.dir), readRecordings(strict.dir)];
  const started = await proxy(refresh);
  await app(started.openai);
  await started.close({ passed: false });
  expect([filesIn(strict.dir), readRecordings(strict.dir)]).toEqual(before);
});

test.for([400, 401, 500])(
  "a %i that the app swallows replaces nothing, and fails the run",
  async (status) => {
    const live = await upstream(({ number, response }) => (number > 1 ? sendError(response, status) : "Old"));
    const { strict, refresh } = await accepted(asking("first"), live);
    expect((await pass(refresh, asking("first"))).problems).toMatchObject([{ code: "not_refreshed" }]);
    expect((await pass(strict, asking("first"))).result).toEqual(["Old"]);
  },
);

test("an old tool runs again, and its error does not replace its result", async () => {
  const auto = { dir: temporaryDir(), mode: "auto" };
  const tool =
    (result) =>
    async (_openai, { url }) => {
      const backend = proxyBackend(new URL(url).origin);
      const { ticket, output } = await backend.begin({ name: "lookup", input: 1 });
      if (ticket) await backend.end({ ticket, ...result });
      return output;
    };
  await pass(auto, tool({ output: "Old" }));
  amend(auto.dir, "lookup", { recordedAt: "2020-01-01T00:00:00.000Z" });
  const failed = await pass({ ...auto, refresh: "1y" }, tool({ error: { message: "No." } }));
  expect(failed.problems).toMatchObject([{ code: "not_refreshed" }]);
  expect((await pass(auto, tool())).result).toBe("Old");
  await pass({ ...auto, refresh: "1y" }, tool({ output: "New" }));
  expect((await pass(auto, tool())).result).toBe("New");
});

test("a recording of the other call style is refreshed too", async () => {
  const { strict, refresh } = await accepted(async (_openai, { post }) =>
    (await post({ model, input: "first", stream: true })).text(),
  );
  await pass({ ...refresh, ignore: ["stream"] }, asking("first"));
  expect((await pass({ ...strict, ignore: ["stream"] }, asking("first"))).result).toEqual(["Answer 2"]);
});

test("a retry that succeeds refreshes", async () => {
  const live = await upstream(({ number, response }) =>
    number === 2 ? sendError(response, 429) : `${number}`,
  );
  const { strict, refresh } = await accepted(asking("first"), live);
  expect((await pass(refresh, asking("first", "first"))).problems).toEqual([]);
  expect((await pass(strict, asking("first"))).result).toEqual(["3"]);
});

test.for([
  ["the same", () => "Hello", 1],
  ["another", ({ number }) => `Answer ${number}`, 2],
])("after %s answer, a chat pays only for the turns that have changed", async ([, script, recorded]) => {
  const chat = async (openai) => {
    const messages = [];
    for (const content of ["zeroth", "first", "second"]) {
      messages.push({ role: "user", content });
      messages.push((await openai.chat.completions.create({ model, messages })).choices[0].message);
    }
  };
  const { strict, refresh } = await accepted(chat, await upstream(script));
  expect((await pass(refresh, chat)).counts.recorded).toBe(recorded);
  expect((await pass(strict, chat)).counts).toMatchObject({ replayed: 3, replayedAccepted: 0 });
});

test.for([chain, converse])(
  "turns that the server links carry on from the new answer (%$)",
  async (linked) => {
    const app = linked(["zeroth", "first", "second"]);
    const { strict, refresh } = await accepted(app, await statefulUpstream());
    const expected = lastText(await pass(strict, app));
    const refreshed = await pass(refresh, app);
    expect(refreshed.problems).toEqual([]);
    expect(lastText(refreshed)).toBe(expected);
    expect((await pass(strict, app)).counts).toMatchObject({ missed: 0, replayedAccepted: 0 });
  },
);

test("a chain that accept has kept is refreshed whole, and accept does not bring its old answers back", async () => {
  const live = await upstream();
  const offline = { dir: temporaryDir(), session: "test" };
  const auto = { ...offline, upstream: live.url };
  await pass(auto, chain(["first", "second"], { instructions: "Be breif." }));
  const edited = chain(["first", "second"], { instructions: "Be brief." });
  expect((await pass({ ...offline, mode: "accept" }, edited)).counts.accepted).toBe(2);
  expect(lastText(await pass({ ...auto, refresh: "accepted" }, edited))).toBe("Answer 4");
  for (const options of [offline, auto, { ...offline, mode: "accept" }]) {
    const again = await pass(options, edited);
    expect([lastText(again), again.counts]).toMatchObject(["Answer 4", { replayed: 2, replayedAccepted: 0 }]);
  }
  expect(loadSession("test", offline).entries.filter(({ recording }) => recording.accepted)).toEqual([]);
});

test("tests that share a session refresh a take once between them", async () => {
  const { refresh, requests } = await accepted(asking("first"));
  const { url } = await proxy(refresh);
  const post = async (path, body) =>
    (
      await fetch(new URL(path, url), {
        method: "POST",
        body: JSON.stringify(body),
        headers: { "content-type": "application/json" },
      })
    ).json();
  const runs = await Promise.all(
    [1, 2].map(() => post("/_respool/runs", { pool: true, suite: refresh.dir })),
  );
  const answers = await Promise.all(
    runs.map(({ url }) => post(`${url}/responses`, { model, input: "first" })),
  );
  for (const { id } of runs) await post(`/_respool/runs/${id}/finish`, { passed: true });
  expect(answers[0]).toEqual(answers[1]);
  expect(requests).toHaveLength(2);
  expect(marksIn(refresh)).toBe(0);
});

describe.for(["candidate", "judge"])("for a %s", (tag) => {
  const app = async (_openai, { post }) =>
    (await post({ model, input: "first" }, { headers: { "x-respool-tag": tag } })).text();

  test.for(["strict", "accept"])("an accepted answer is a miss in %s", async (mode) => {
    const { strict } = await accepted(asking("first"));
    const { result, counts } = await pass({ ...strict, mode }, app);
    expect(result).toContain("an evaluation never uses an accepted answer");
    expect(counts.missed).toBe(1);
  });

  test("auto records the model's own answer in its place", async () => {
    const { auto } = await accepted(asking("first"));
    expect((await pass(auto, app)).result).toContain("Answer 2");
    expect(marksIn(auto)).toBe(0);
  });
});

test("a value that is no age, and the flag in an offline mode, are errors", async () => {
  await expect(resolveSettings({ config: false, refresh: "3m" })).rejects.toThrow('"3m" is no age');
  await expect(
    resolveSettings({ config: false, refresh: "accepted", mode: "strict" }, { asFlags: true }),
  ).rejects.toThrow("--refresh needs the mode auto, but the mode is strict. Add --mode auto.");
});
