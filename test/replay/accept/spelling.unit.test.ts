import { createOpenAI } from "@ai-sdk/openai";
import { generateText } from "ai";
import { expect, test } from "vitest";
import { API_KEY } from "../../support/setting.ts";
import { statefulUpstream } from "../../support/upstreams/stateful-upstream.ts";
import { outcomesOf, REQUESTS, suite } from "./app.ts";

const user = (content) => ({ role: "user", content });

const threeTurns =
  (store) =>
  async ({ url }) => {
    const model = createOpenAI({ baseURL: url, apiKey: API_KEY }).responses("gpt-4.1");
    const [messages, texts] = [[], []];
    for (const question of ["A", "B", "C"]) {
      messages.push(user(question));
      const reply = await generateText({ model, messages, providerOptions: { openai: { store } } });
      messages.push(...reply.response.messages);
      texts.push(reply.text);
    }
    return texts;
  };

test.each([true, false])(
  "the AI SDK's store may change from %s, which respells the history",
  async (store) => {
    const { run, files } = await suite(undefined, {}, await statefulUpstream());
    const { result } = await run("auto", threeTurns(store));
    expect(Object.values(files()).join().includes("item_reference")).toBe(store);
    expect(await run("accept", threeTurns(!store))).toMatchObject({ result, counts: { accepted: 3 } });
    expect(await run("strict", threeTurns(!store))).toMatchObject({ result, counts: { replayed: 3 } });
    expect(Object.keys(files())).toHaveLength(3);
  },
);

test("a reference stands for its own item alone", async () => {
  const { run } = await suite(undefined, {}, await statefulUpstream());
  const app =
    (earlier) =>
    async ({ ask }) => {
      const { id } = JSON.parse((await ask({ model: "gpt-5" })).text).output.at(-1);
      return ask({ model: "gpt-5", input: [user("Hi"), earlier(id), user("More")] });
    };
  await run(
    "auto",
    app((id) => ({ type: "item_reference", id })),
  );
  for (const other of [
    { role: "assistant", content: "Something else" },
    { type: "item_reference", id: "msg_unknown" },
  ])
    expect(
      outcomesOf(
        await run(
          "accept",
          app(() => other),
        ),
      ),
    ).toEqual(["miss"]);
});

test("OpenRouter's choice of provider is a parameter", async () => {
  const { run, marks } = await suite();
  const app =
    (provider) =>
    ({ post }) =>
      post(REQUESTS.chat({ instructions: "Be brief.", provider }));
  await run("auto", app());
  expect(outcomesOf(await run("accept", app({ order: ["openai"] })))).toEqual(["accepted"]);
  expect(marks()).toMatchObject([{ changed: ["provider"] }]);
});
