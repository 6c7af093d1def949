import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stub } from "../../src/client/stub.ts";
import { loadSession, sessionOf } from "../../src/transcript/session.ts";
import { API_KEY, everythingIn, filesIn, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { answerIn, chain, connect, converse, lastText, model } from "../support/state.ts";
import { inRun } from "../support/stubs.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

const ask = async (openai, input) => (await openai.responses.create({ model, input })).output_text;

test.each(["auto", "strict", "record", "off"])(
  "in mode %s a stub answers, and is not stored",
  async (mode) => {
    const [dir, live] = [temporaryDir(), await upstream()];
    const { result, counts } = await inRun({ dir, mode, upstream: live.url }, async ({ post }) => {
      await stub({ text: "Written" });
      return post({ model, input: "Hi" });
    });
    expect(result.headers.get("x-respool")).toBe("stubbed");
    expect(counts).toMatchObject({ stubbed: 1, recorded: 0, missed: 0 });
    expect(live.requests).toEqual([]);
    expect(filesIn(dir)).toEqual([]);
  },
);

test("stubs go in order ahead of a recording whose bytes were seen, and use up none of its takes", async () => {
  const dir = temporaryDir();
  const twice = async ({ openai }) => [await ask(openai, "Hi"), await ask(openai, "Hi")];
  const fourTimes = async (clients) => [...(await twice(clients)), ...(await twice(clients))];
  await inRun({ dir, upstream: (await upstream()).url }, fourTimes);
  const { result } = await inRun({ dir }, async (clients) => {
    const first = [...(await twice(clients)), await ask(clients.openai, "Hi")];
    await Promise.all([stub({ text: "One" }), stub({ text: "Two" })]);
    return [...first, ...(await twice(clients)), await ask(clients.openai, "Hi")];
  });
  expect(result).toEqual(["Answer 1", "Answer 2", "Answer 3", "One", "Two", "Answer 4"]);
});

test("when and times pick the requests, also among concurrent ones, and other routes are left alone", async () => {
  const live = await upstream(() => "Live");
  const { result, problems } = await inRun({ upstream: live.url }, async ({ openai, post }) => {
    await stub({ text: "By text" }, { when: 'say "a"\n', times: 2 });
    await stub({ text: "By callback" }, { when: async ({ body }) => body.input === "b" });
    await stub({ text: "Always" }, { when: "cc", times: Number.POSITIVE_INFINITY });
    await post({ model, input: "cc" }, { path: "/embeddings" });
    const asked = ["x", "b", "b", "cc", "cc", "cc", ...Array(3).fill('I say "a"\n')];
    return Promise.all(asked.map((input) => ask(openai, input)));
  });
  expect(result.sort().join()).toBe("Always,Always,Always,By callback,By text,By text,Live,Live,Live");
  expect(live.requests).toHaveLength(4);
  expect(problems).toEqual([]);
});

test("a callback that throws fails the run, and nothing goes live", async () => {
  const live = await upstream();
  const { problems } = await inRun({ upstream: live.url }, async ({ post }) => {
    await stub({ text: "No" }, { when: ({ body }) => body.messages.length });
    await post({ model, input: "Hi" });
  });
  expect(problems[0].message).toMatch(/^The stub's when callback threw: Cannot read/);
  expect(live.requests).toEqual([]);
});

test("an unused stub fails the run, shows no key, and marks nothing obsolete", async () => {
  const dir = temporaryDir();
  await inRun({ dir, upstream: (await upstream()).url }, ({ openai }) => ask(openai, "Old"));
  const { problems, obsolete } = await inRun({ dir }, async ({ openai }) => {
    await stub({ text: "Twice" }, { times: 2 });
    await ask(openai, "Hi");
    await stub({ text: API_KEY }, { when: "never" });
    await stub({ refusal: "No" }, { when: () => false });
  });
  expect(problems).toMatchObject(
    [/Twice.*used 1 of 2 times/, /redacted.*when "never"/, /callback/].map((text) => ({
      code: "unused_stub",
      message: expect.stringMatching(text),
    })),
  );
  expect(obsolete).toEqual([]);
});

test.each([
  [{}, {}, "give any of text"],
  [{ txt: "a" }, {}, 'unknown key "txt"'],
  [{ text: "a", json: 1 }, {}, "text or json"],
  [{ text: "a", error: { status: 500, message: "" } }, {}, "nothing else"],
  [{ error: { status: 200, message: "" } }, {}, "reply.error.status"],
  [{ text: "a" }, { times: 0 }, "times"],
  [{ text: "a" }, { when: /a/ }, "when: expected text"],
  [{ text: "a" }, { tims: 2 }, 'unknown key "tims"'],
])("stub(%j, %j) is refused at once", async (reply, options, message) => {
  const { problems } = await inRun({}, () => expect(stub(reply, options)).rejects.toThrow(message));
  expect(problems).toEqual([]);
});

test("a stub belongs to its run alone, and needs a proxy", async () => {
  const { url, post, close } = await proxy({ dir: temporaryDir() });
  const control = (route, body) =>
    fetch(url.replace(/v1$/, `_respool/${route}`), { method: "POST", body: JSON.stringify(body) });
  const { id } = await (await control("runs", { session: "mine" })).json();
  expect((await control(`runs/${id}/stubs`, { reply: { text: "Mine" } })).status).toBe(200);
  expect((await post({ model, input: "Hi" })).headers.get("x-respool")).toBe("miss");
  expect((await close()).problems.map(({ code }) => code)).toEqual(["miss", "unused_stub"]);
  await expect(stub({ text: "a" })).rejects.toThrow("found no proxy");
});

describe("turn 2 of 4 is stubbed", () => {
  const QUESTIONS = ["a", "second", "c", "d"];
  const WHOLE = "[a | [a] | second | Written | c | [a | [a] | second | Written | c] | d]";
  const withStub =
    (app, text = "Written") =>
    async ({ openai }) => {
      await stub({ reasoning: "Hm.", text }, { when: "second" });
      return app(openai);
    };
  const resending = (asItem, settings) => async (openai) => {
    const [input, answers] = [[], []];
    for (const content of QUESTIONS) {
      input.push({ role: "user", content });
      answers.push(await openai.responses.create({ model, input, ...settings }));
      input.push(...answers.at(-1).output.map(asItem));
    }
    return answers;
  };
  const APPS = {
    previous_response_id: chain(QUESTIONS),
    conversation: converse(QUESTIONS),
    references: resending(({ id }) => ({ type: "item_reference", id })),
    "whole history": resending((item) => item, { store: false }),
  };

  test.each(Object.keys(APPS).flatMap((name) => ["auto", "record"].map((mode) => [name, mode])))(
    "with %s the rest records in %s, and then replays",
    async (name, mode) => {
      const [dir, live] = [temporaryDir(), await statefulUpstream()];
      const recorded = await inRun({ dir, mode, upstream: live.url }, withStub(APPS[name]));
      expect(lastText(recorded)).toBe(WHOLE);
      const replayed = await inRun({ dir }, withStub(APPS[name]));
      expect(replayed.result).toEqual(recorded.result);
      expect(replayed).toMatchObject({ problems: [], obsolete: [], used: recorded.used });
      expect(everythingIn(dir)).not.toContain('"asked": "second"');
      // Turn 3 answered another history.
      await expect(inRun({ dir }, withStub(APPS[name], "Edited"))).rejects.toThrow("No recording matches");
    },
  );

  test.each(Object.keys(APPS).slice(0, 2))(
    "with %s the transcript does not fall apart at the stub",
    async (name) => {
      const [dir, live] = [temporaryDir(), await statefulUpstream()];
      const { entries } = await inRun({ dir, capture: true, upstream: live.url }, withStub(APPS[name]));
      const session = loadSession("s", { dir });
      expect(session.conversations).toHaveLength(1);
      expect(session.conversations[0].unresolved).toEqual([
        { kind: "response", id: expect.stringContaining("resp_stub"), turn: 1 },
      ]);
      expect(readFileSync(join(dir, "s/transcript.md"), "utf8")).toMatch(
        /\[a\]\n\n### stubbed here \(not stored\)\n\n### user\n\n {4}c\n/,
      );
      expect(sessionOf("s", entries).conversations).toMatchObject([{ turns: { length: 4 }, unresolved: [] }]);
    },
  );

  test("nor at two stubs in a row, and a stub that opens the chain is marked too", async () => {
    const dir = temporaryDir();
    await inRun({ dir, upstream: (await statefulUpstream()).url }, async ({ openai }) => {
      await stub({ text: "Written" }, { when: "stubbed", times: 3 });
      await chain(["stubbed 1", "b", "stubbed 2", "stubbed 3", "e"])(openai);
    });
    expect(loadSession("s", { dir }).conversations).toMatchObject([
      { unresolved: [{ turn: 0 }, { turn: 1 }] },
    ]);
  });

  test("in mode off the upstream gets the stubbed turn too", async () => {
    const live = await statefulUpstream();
    expect(lastText(await inRun({ mode: "off", upstream: live.url }, withStub(chain(QUESTIONS))))).toBe(
      WHOLE,
    );
  });

  test("and so it does over a WebSocket", async () => {
    const { result } = await inRun({ upstream: (await statefulUpstream()).url }, async ({ url }) => {
      await stub({ text: "Written" }, { when: "second" });
      const { turn } = await connect(url.replace("http", "ws"));
      let events = [];
      for (const input of QUESTIONS)
        events = await turn({ input, store: false, previous_response_id: events.at(-1)?.response.id });
      return answerIn(events);
    });
    expect(result).toBe(WHOLE);
  });
});

test("a stub's id follows what it was asked, but not a variable's value, and it can be retrieved", async () => {
  const idsFor = async (input, text) => {
    const { result } = await inRun({ variables: { date: "date" } }, async ({ openai }) => {
      await stub({ text }, { times: 2 });
      const answers = [
        await openai.responses.create({ model, input }),
        await openai.responses.create({ model, input }),
      ];
      expect((await openai.responses.retrieve(answers[0].id)).output_text).toBe(text);
      return answers.map(({ id }) => id);
    });
    return result;
  };
  const ids = await idsFor("On 2026-01-02?", "Yes, on 2026-01-02");
  expect(await idsFor("On 2027-03-04?", "Yes, on 2027-03-04")).toEqual(ids);
  expect(new Set([...ids, ...(await idsFor("By 2026-01-02?", "Yes, on 2026-01-02"))]).size).toBe(4);
});
