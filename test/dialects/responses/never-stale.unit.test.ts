import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordingsIn, temporaryDir } from "../../support/setting.ts";
import { converse, lastText, model, pass } from "../../support/state.ts";
import { statefulUpstream } from "../../support/upstreams/stateful-upstream.ts";

async function setUp(app, script) {
  const live = { dir: temporaryDir(), upstream: (await statefulUpstream(script)).url };
  return { live, strict: { dir: live.dir }, first: await pass(live, app) };
}

test("when turn 1 of a conversation changes, an unchanged turn 2 is a miss that says so", async () => {
  const { live, strict } = await setUp(converse(["I am Ann", "Who am I?"]));
  await pass(live, converse(["I am Bob"]));

  await expect(pass(strict, converse(["I am Bob", "Who am I?"]))).rejects.toThrow(
    "an earlier turn has changed",
  );
});

test("each version of turn 1 keeps its own turn 2", async () => {
  const { live, strict } = await setUp(converse(["Ann", "Who?"]));
  await pass(live, converse(["Bob", "Who?"]));

  expect(lastText(await pass(strict, converse(["Ann", "Who?"])))).toBe("[Ann | [Ann] | Who?]");
  expect(lastText(await pass(strict, converse(["Bob", "Who?"])))).toBe("[Bob | [Bob] | Who?]");
});

test("a turn that is skipped makes the next one a miss", async () => {
  const { strict } = await setUp(converse(["A", "B"]));

  await expect(pass(strict, converse(["B"]))).rejects.toMatchObject({ code: "respool_miss" });
});

test("a new answer to the same turn 1 retires turn 2", async () => {
  let answers = 0;
  const { live } = await setUp(converse(["first", "second"]), () => `answer ${++answers}`);
  rmSync(
    join(
      live.dir,
      recordingsIn(live.dir).find((file) => file.includes("first")),
    ),
  );

  expect(lastText(await pass(live, converse(["first", "second"])))).toBe("answer 4");
});

test("an item added by hand counts like a turn, for turns and for recorded listings", async () => {
  const app = (content, then) => async (openai) => {
    const { id } = await openai.conversations.create({});
    await openai.conversations.items.create(id, { items: [{ role: "user", content }] });
    return then?.(openai, id);
  };
  const ask = (openai, conversation) => openai.responses.create({ model, input: "Who?", conversation });
  const list = async (openai, id) => (await openai.conversations.items.list(id)).data[0].content[0].text;
  const live = { dir: temporaryDir(), upstream: (await statefulUpstream()).url };
  await pass(
    { ...live, mode: "record" },
    app("Ann", async (openai, id) => [await list(openai, id), await ask(openai, id)]),
  );
  await pass(live, app("Bob"));

  await expect(pass({ dir: live.dir }, app("Bob", ask))).rejects.toMatchObject({ code: "respool_miss" });
  expect((await pass({ dir: live.dir }, app("Bob", list))).result).toBe("Bob");
});

test("two conversations that interleave differently on replay both hit", async () => {
  const app = (order) => async (openai) => {
    const ids = {
      a: (await openai.conversations.create({})).id,
      b: (await openai.conversations.create({})).id,
    };
    const answers = {};
    for (const input of order)
      answers[input] = (
        await openai.responses.create({ model, input, conversation: ids[input[0]] })
      ).output_text;
    return answers;
  };
  const { strict, first } = await setUp(app(["a1", "b1", "a2", "b2"]));

  expect((await pass(strict, app(["b1", "b2", "a1", "a2"]))).result).toEqual(first.result);
});

test("an app that runs again against one cycling proxy starts its conversation afresh", async () => {
  const app = converse(["A", "B"]);
  const { strict, first } = await setUp(app);

  const again = await pass(
    { ...strict, repeat: "cycle" },
    async (openai) => (await app(openai)) && app(openai),
  );

  expect(again.result).toEqual(first.result);
});
