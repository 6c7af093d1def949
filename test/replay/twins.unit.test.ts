import { expect, test } from "vitest";
import { temporaryDir } from "../support/setting.ts";
import { model, pass } from "../support/state.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

async function work(openai, name, opened) {
  const { id } = opened ?? (await openai.conversations.create({}));
  const ask = async (input) =>
    (await openai.responses.create({ model, input, conversation: id })).output_text;
  const answers = [await ask(`${name}1`), await ask(`${name}2`)];
  expect((await openai.conversations.retrieve(id)).id).toBe(id);
  return [name, answers];
}

const inTurn = (names) => async (openai) => {
  const results = [];
  for (const name of names) results.push(await work(openai, name));
  return Object.fromEntries(results);
};

const together = (names) => async (openai) => {
  const opened = [];
  for (const _name of names) opened.push(await openai.conversations.create({}));
  return Object.fromEntries(await Promise.all(names.map((name, index) => work(openai, name, opened[index]))));
};

test.for([
  ["one after the other", inTurn, "strict"],
  ["all at once", together, "strict"],
  ["one after the other", inTurn, "auto"],
])(
  "workers that open identical conversations and arrive in another order all hit: %s (%$)",
  async ([, app, mode]) => {
    const openai = await statefulUpstream();
    const live = { dir: temporaryDir(), session: "workers", upstream: openai.url };
    const { result } = await pass(live, app(["a", "b", "c"]));
    for (const order of ["bac", "cab", "cba", "bca"])
      expect(await pass({ ...live, mode }, app([...order]))).toMatchObject({
        result,
        problems: [],
        counts: { replayed: 12 },
      });
  },
);

test("a conversation that has had a turn is not traded for another", async () => {
  const live = { dir: temporaryDir(), upstream: (await statefulUpstream()).url };
  await pass(live, inTurn(["a", "b"]));
  const { problems } = await pass({ dir: live.dir }, async (openai) => {
    const { id } = await openai.conversations.create({});
    for (const input of ["a1", "b1"])
      await openai.responses.create({ model, input, conversation: id }).catch(() => {});
  });
  expect(problems).toMatchObject([{ code: "miss" }]);
});
