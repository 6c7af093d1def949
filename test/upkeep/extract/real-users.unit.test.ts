import { expect, test } from "vitest";
import { loadSession, replayTool } from "../../../src/index.ts";
import { setEnvironment } from "../../client/support.ts";
import { chunkFramesFor, completionFor, says } from "../../support/replies.ts";
import { everythingIn, proxy, upstream } from "../../support/setting.ts";
import { sendFrames } from "../../support/upstream.ts";
import { mustNotRun, service } from "./support.ts";

const PROMPT = "You are the desk. We are at help@shop.test and +1 800 555 0199.";
const user = (content) => ({ role: "user", content });
const ask = async ({ openai }, messages, more) =>
  (await openai.chat.completions.create({ model: "m", messages, ...more })).choices[0].message;
const desk =
  (prompt, ...history) =>
  async (started) =>
    (await ask(started, [{ role: "system", content: prompt }, ...history, user("Hi")])).content;

test("an extracted conversation replays although the app's prompt has a real address and number", async () => {
  const { dir, serve, extract, replay } = await service(() => "Hello");
  await serve(desk(PROMPT));
  await extract();
  expect(await replay(desk(PROMPT))).toMatchObject({ result: "Hello", problems: [] });
  expect(everythingIn(dir)).not.toMatch(/help@|555 0199/);
  const moved = await replay((started) =>
    desk(PROMPT.replace("help@", "care@"))(started).catch(() => "missed"),
  );
  expect(moved.result).toBe("missed");
});

test("a miss shows an edit of the prompt, and not the real values beside their stand-ins", async () => {
  const { serve, extract, replay } = await service(() => "Hello");
  await serve(desk(PROMPT));
  await extract();
  const missOf = async (prompt) =>
    (await replay((started) => desk(prompt)(started).catch(({ message }) => message))).result;
  const edited = await missOf(`Be kind. ${PROMPT}`);
  expect(edited).toContain("Be kind.");
  expect(edited).not.toMatch(/help|0199/);
  expect(await missOf(PROMPT.replace("help@", "care@"))).toContain("care");
});

test("a fork does not list a stand-in's real value as a change of set-up", async () => {
  const live = await upstream(() => "Hello");
  const { serve, extract, dir } = await service(undefined, live);
  await serve(desk(PROMPT));
  await extract();
  const lines = [];
  const log = (line) => lines.push(line);
  const started = await proxy({ dir, upstream: live.url, session: "bug", mode: "auto", liveFrom: 1, log });
  await desk(PROMPT)(started);
  await started.close();
  expect(lines.join()).toContain("bug.fork-1");
  expect(lines.join()).not.toContain("set-up changed");
});

test("an edited prompt is accepted although the app's own greeting has a real address", async () => {
  const { serve, extract, replay } = await service(() => "Hello");
  const greeting = { role: "assistant", content: "Welcome. You can also write to help@shop.test." };
  await serve(desk("Be brief.", greeting));
  await extract();
  for (const mode of ["accept", "strict"])
    expect(await replay(desk("Be kind.", greeting), { mode })).toMatchObject({
      result: "Hello",
      problems: [],
    });
});

test("a tool that the app calls with a real address replays", async () => {
  const { serve, extract, replay } = await service(() => "Hello");
  const app = (notify) => async (started) => {
    setEnvironment({ RESPOOL_URL: started.url.replace(/\/v1$/, "") });
    await ask(started, [user("Hi")]);
    return replayTool("notify", notify)({ to: "ops@shop.test" });
  };
  await serve(app(() => "sent"));
  await extract();
  expect(await replay(app(mustNotRun))).toMatchObject({ result: "sent", problems: [] });
});

test.each(["jane@corp.test", '"+1 415 555 2671"', "4111 1111 1111 1111"])(
  "a search for the real %s finds its conversation",
  async (search) => {
    const { serve, extract } = await service(() => "Hello");
    const messages = ["jane@corp.test, +1 415 555 2671, 4111 1111 1111 1111", "bob@corp.test"];
    await serve((started) => Promise.all(messages.map((message) => ask(started, [user(message)]))));
    expect((await extract({ search })).stderr).toContain("Extracted 1 conversation");
  },
);

test("a reply that stops in the middle of a card number leaks none of it, and its conversation stays one", async () => {
  const cut = "Your card is 4012 8888 8888 18";
  const { dir, serve } = await service(({ body, response }) =>
    body.stream
      ? sendFrames(response, chunkFramesFor(completionFor(body, [says(cut)])).slice(0, -2))
      : "Fine",
  );
  await serve(async (started) => {
    const messages = [user("Use 4012 8888 8888 1881")];
    for await (const _ of await started.openai.chat.completions.create({
      model: "m",
      messages,
      stream: true,
    }));
    await ask(started, [...messages, { role: "assistant", content: cut }, user("Never mind")]);
  });
  const { conversations } = loadSession("live", { dir });
  expect(conversations.map(({ turns }) => turns.length)).toEqual([2]);
  expect(conversations[0].items[1].text).toMatch(/^Your card is 4000 0099 \d{4} \d\d$/);
  expect(everythingIn(dir)).not.toContain("8888 8888");
});

test("an anonymous user's conversation does not begin with a signed-in user's greeting", async () => {
  const { dir, serve } = await service(() => "Hello");
  await serve(async (started) => {
    const greeting = await ask(started, [user("Hi")]);
    await ask(started, [user("Hi")]);
    for (const name of ["ann", "bob"]) await ask(started, [user("Hi")], { user: name });
    for (const name of [undefined, "cy", "ann"])
      await ask(started, [user("Hi"), greeting, user(`I am ${name}`)], { user: name });
  });
  const usersOf = ({ turns }) => turns.map(({ params }) => params.user ?? "nobody").join();
  expect(loadSession("live", { dir }).conversations.map(usersOf).sort()).toEqual([
    "ann,ann",
    "bob",
    "nobody,cy",
    "nobody,nobody",
  ]);
});

test("an anonymous user's conversation does not begin with a greeting that had other settings", async () => {
  const { serve, extract, replay } = await service(() => "Hello");
  const app = (between) => async (started) => {
    const greeting = await ask(started, [user("Hi")], { temperature: 0 });
    await between?.(started);
    return (await ask(started, [user("Hi"), greeting, user("Refund it")], { temperature: 0 })).content;
  };
  await serve(
    app(async (started) => {
      await ask(started, [user("Hi")], { temperature: 1 });
      await started.openai.responses.create({ model: "m", input: "Hi", temperature: 0 });
    }),
  );
  await extract({ search: "refund" });
  expect(await replay(app())).toMatchObject({ result: "Hello", problems: [] });
});
