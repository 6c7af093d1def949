import { join } from "node:path";
import { expect, test } from "vitest";
import { exportSessions } from "../../../src/cli/export.ts";
import { loadSession, replayTool } from "../../../src/index.ts";
import { setEnvironment } from "../../client/support.ts";
import { inTurn } from "../../support/cycle.ts";
import { calls, eventsFor, frameOf, responseFor, says } from "../../support/replies.ts";
import { everythingIn, recordingsIn, writeFiles } from "../../support/setting.ts";
import { sendError, sendFrames, sendJson } from "../../support/upstream.ts";
import { statefulUpstream } from "../../support/upstreams/stateful-upstream.ts";
import { chat, mustNotRun, printedBy, service } from "./support.ts";

const USERS = [
  ["Hi", "Where is my kettle?"],
  ["Hi", "I want a\nREFUND for the lamp"],
  ["Hi", "A refund, please"],
];

async function withUsers() {
  const shop = await service();
  const answers = await shop.serve((started) =>
    Promise.all(USERS.map((messages) => chat(started, messages))),
  );
  return { ...shop, answers };
}

const messagesIn = (dir) => loadSession("bug", { dir }).conversations.map(({ userMessages }) => userMessages);

test("one user's conversation replays alone, and its source stays as it is", async () => {
  const { dir, answers, extract, replay } = await withUsers();
  const before = everythingIn(join(dir, "live"));
  await extract({ search: '"a refund" lamp' });
  expect(messagesIn(dir)).toEqual([USERS[1]]);
  expect((await replay((started) => chat(started, USERS[1]))).result).toBe(answers[1]);
  expect(everythingIn(join(dir, "bug"))).not.toContain("kettle");
  expect(everythingIn(join(dir, "live"))).toBe(before);
});

test("conversations that open alike replay one after another", async () => {
  const { dir, answers, extract, replay } = await withUsers();
  await extract({ search: "refund" });
  const { result } = await replay(async (started) => {
    const replayed = [];
    for (const messages of messagesIn(dir)) replayed.push(await chat(started, messages));
    return replayed;
  });
  expect(result.sort()).toEqual(answers.slice(1).sort());
});

test("export takes the same search", async () => {
  const { dir } = await withUsers();
  const { stdout } = await printedBy(() =>
    exportSessions([], { dir, config: false, format: "rows", search: "KETTLE" }),
  );
  expect(JSON.parse(stdout).messages[2].content).toBe("Where is my kettle?");
});

test("a second extract adds nothing, and an earlier one's copy is no second conversation", async () => {
  const { dir, extract } = await withUsers();
  await extract({ search: "lamp", to: "again" });
  await extract({ search: "lamp" });
  const before = everythingIn(dir);
  expect((await extract({ search: "lamp" })).stderr).toContain("nothing was added");
  expect(everythingIn(dir)).toBe(before);
  expect(messagesIn(dir)).toHaveLength(1);
});

test.for([
  [{ search: "toaster" }, [], /passes the filters/],
  [{ search: " " }, [], /--search/],
  [{ search: "kettle" }, [], /holds 2 other recordings/],
  [{ to: "live" }, ["live"], /both the source and --to/],
  [{ responseId: ["resp_0"] }, [], /No response has the id/],
])("%j is refused, and changes nothing", async ([flags, names, message]) => {
  const { dir, extract } = await withUsers();
  await extract({ search: "lamp" });
  const before = everythingIn(dir);
  await expect(extract(flags, names)).rejects.toThrow(message);
  expect(everythingIn(dir)).toBe(before);
});

test("the copies have the keys of today's config", async () => {
  const { dir, answers, extract, replay } = await withUsers();
  const rules = { version: "3", ignore: ["model"] };
  writeFiles(dir, { "config.mjs": `export default ${JSON.stringify(rules)}` });
  await extract({ search: "kettle", config: join(dir, "config.mjs") });
  expect((await replay((started) => chat(started, USERS[0]), rules)).result).toBe(answers[0]);
});

const failingUntil =
  (success) =>
  ({ number, response }) => {
    response.setHeader("retry-after-ms", "1");
    return number < success ? sendError(response, 503) : "Hello";
  };

test("a failed attempt that a retry made good is left out", async () => {
  const { dir, serve, extract, replay } = await service(failingUntil(3));
  await serve((started) => chat(started, ["Hi"]));
  expect((await extract()).stderr).toContain("Left out 2 failed attempts");
  expect(recordingsIn(join(dir, "bug"))).toHaveLength(1);
  expect((await replay((started) => chat(started, ["Hi"]))).result).toBe("Hello");
});

test("a conversation that ended in a failure ends so again", async () => {
  const { serve, extract, replay } = await service(failingUntil(Infinity));
  const app = (started) => chat(started, ["Hi"]).catch(({ status }) => status);
  await serve(app);
  expect((await extract()).stdout).toContain("recordErrors: true");
  expect(await replay(app)).toMatchObject({ result: 503, problems: [] });
});

test("a history that the server holds replays, though each turn went through another replica", async () => {
  const { dir, serve, extract, replay } = await service(undefined, await statefulUpstream());
  const user = async (via, name) => {
    const { id } = await via(({ openai }) => openai.conversations.create({ metadata: { name } }));
    const ask = (body) => via(({ openai }) => openai.responses.create({ model: "m", ...body }));
    await ask({ conversation: id, input: `I am ${name}` });
    await via(({ openai }) =>
      openai.conversations.items.create(id, { items: [{ role: "user", content: "Note" }] }),
    );
    return (await ask({ conversation: id, input: "Who am I?" })).output_text;
  };
  const answer = await user(serve, "Ada");
  await user(serve, "Bo");
  await extract({ search: "Ada" });
  expect(recordingsIn(join(dir, "bug"))).toHaveLength(4);
  expect((await replay((started) => user((call) => call(started), "Ada"))).result).toBe(answer);
});

test("a response's id cuts a chain off there", async () => {
  const { dir, serve, extract, replay } = await service(undefined, await statefulUpstream());
  const chain =
    (inputs) =>
    async ({ openai }) => {
      const ids = [];
      for (const input of inputs)
        ids.push((await openai.responses.create({ model: "m", input, previous_response_id: ids.at(-1) })).id);
      return ids;
    };
  const ids = await serve(chain(["One", "Two", "Three"]));
  await extract({ responseId: [ids[1]] });
  expect(messagesIn(dir)).toEqual([["One", "Two"]]);
  expect((await replay(chain(["One", "Two"]))).result).toEqual(ids.slice(0, 2));
});

test("a call about the user's own words comes along, and another user's does not", async () => {
  const { dir, serve, extract, replay } = await service(({ path, response }) =>
    path.endsWith("/moderations") ? sendJson(response, { results: [{ flagged: false }] }) : "Hello",
  );
  const user = (input) => async (started) => {
    await started.openai.moderations.create({ input });
    return chat(started, [input]);
  };
  await serve((started) => Promise.all(["My lamp", "My kettle"].map((input) => user(input)(started))));
  await extract({ search: "lamp" });
  expect(await replay(user("My lamp"))).toMatchObject({ result: "Hello", problems: [] });
  expect(everythingIn(join(dir, "bug"))).not.toContain("kettle");
});

test("a stream that broke off is left out when its retry went through", async () => {
  const cut = ({ body, response }) =>
    sendFrames(
      response,
      eventsFor(responseFor(body, [says("Hello there")]))
        .slice(0, -3)
        .map(frameOf),
    );
  const { serve, extract, replay } = await service(inTurn(cut, "Hello again"));
  const app = async ({ openai }) =>
    (await openai.responses.stream({ model: "m", input: "Hi" }).finalResponse()).output_text;
  await serve(async (started) => [await app(started).catch(() => {}), await app(started)]);
  expect((await extract()).stderr).toMatch(/1 conversation.*Left out 1 failed attempt/s);
  expect((await replay(app)).result).toBe("Hello again");
});

test("stand-ins in a message, a reply and a tool's call replay as they are", async () => {
  const email = "ada@corp.io";
  const script = inTurn(`Is it ${email}?`, calls("find", { email }), "Found you.");
  const { dir, serve, extract, replay } = await service(script);
  await serve((started) =>
    chat(started, [`I am ${email}`, "Yes"], { find: () => ({ email, card: "4242 4242 4242 4242" }) }),
  );
  const { stdout } = await extract();
  expect(stdout + everythingIn(dir)).not.toMatch(/ada@|4242 4242/);
  const app = (started) => chat(started, messagesIn(dir)[0], { find: replayTool("find", mustNotRun) });
  for (const personalData of [undefined, "hide"])
    expect(await replay(app, { personalData })).toMatchObject({ result: "Found you.", problems: [] });
});

test("a captured execution answers a tool that has a key in code", async () => {
  const { serve, extract, replay } = await service(inTurn(calls("find", { id: "A" }), "Found."));
  const app = (find) => (started) => {
    setEnvironment({ RESPOOL_URL: started.url.replace(/\/v1$/, "") });
    const tools = { find: replayTool("find", find, { key: ({ id }) => id.toLowerCase() }) };
    return chat(started, ["Go"], tools, { print: ({ name }) => name });
  };
  await serve(app(() => ({ name: "Ada", age: 36 })));
  await extract();
  expect(await replay(app(mustNotRun))).toMatchObject({ result: "Found.", problems: [] });
});

test("what users wrote stays text in the printed test", async () => {
  const messages = ['"]; throw 1; // `x` \\ \u001b[2J\u202e\n*/', "Bye"];
  const { serve, extract } = await service();
  await serve((started) => chat(started, messages));
  const { stdout } = await extract({ to: 'it\'s "a" bug' });
  const seen = [];
  const run = new Function(
    "test",
    "expect",
    "chat",
    stdout.replace(/^import .*/gm, "").replace("test(", "return test("),
  );
  await run(
    (_, { meta }, body) => body(seen.push(meta.respool.session)),
    expect,
    (sent) => seen.push(sent),
  );
  expect(seen).toEqual(['it\'s "a" bug', messages]);
  expect(stdout).not.toContain("\u001b");
});
