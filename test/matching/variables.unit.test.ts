import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, asking, callTool, inTurn, MISS, record } from "../support/cycle.ts";
import { calls } from "../support/replies.ts";
import { temporaryDir } from "../support/setting.ts";

const repeat = ({ body }) => `You said: ${body.input}.`;

test.for([
  ["uuid", "42b0f0a3-2ac9-41f6-a116-9899e6b2205b", "2378715A-9B32-4E8C-9718-22878BCCE19D"],
  ["timestamp", "2026-03-30T13:19:38Z", "2026-03-31T09:00:01.250+02:00"],
  ["timestamp", "2026-03-30 13:19:38.123456", "Tue, 31 Mar 2026 09:00:01 GMT"],
  ["timestamp", "3/30/2026, 1:19:38\u202fPM", "3/31/2026, 9:00:01 AM"],
  ["date", "2026-03-30", "2026-12-01"],
  ["date", "Monday, March 30, 2026", "4/1/2026"],
  ["tmpdir", "/tmp/run-a1B2c3", "/private/var/folders/zz/abc_12/T/run-Zz9"],
  ["tmpdir", "/tmp/pytest-of-ann/pytest-3", "C:\\Users\\Ann Lee\\AppData\\Local\\Temp\\run-x"],
  [/ord_\w+/, "ord_1", "ord_22"],
  [["alice", "bob"], "alice", "bob"],
])("variable %s: %s replays as %s, but only when asked for", async ([value, recorded, today]) => {
  const { replay } = await record(asking(`Use ${recorded}`), { script: repeat, variables: { value } });
  expect(await replay(asking(`Use ${today}`))).toBe(`You said: Use ${today}.`);
  expect(await replay(asking(`Use ${today}`), { variables: undefined })).toMatch(MISS);
});

test("A then A differs from A then B, and values may swap places", async () => {
  const variables = { order: /ord_\w+/ };
  const { replay } = await record(asking("ord_a then ord_b"), { script: repeat, variables });

  expect(await replay(asking("ord_b then ord_a"))).toBe("You said: ord_b then ord_a.");
  expect(await replay(asking("ord_c then ord_c"))).toMatch(MISS);
  expect(await replay(asking("ord_c then {{order:2}}"))).toMatch(MISS);
});

test("a literal that differs by machine replays, and a longer word is not it", async () => {
  const script = () => "ann owns the annex";
  const { replay } = await record(asking("I am ann"), { script, variables: { user: "ann" } });
  expect(await replay(asking("I am bob"), { variables: { user: "bob" } })).toBe("bob owns the annex");
});

test("the date in a model's name is no variable", async () => {
  const { replay } = await record(asking("Hi", { model: "gpt-4o-2024-08-06" }), {
    variables: { day: "date" },
  });
  expect(await replay(asking("Hi", { model: "gpt-4o-2024-11-20" }))).toMatch(MISS);
});

test("with nothing to replace, a stream's bytes stay exact", async () => {
  const app = async ({ post }) => (await post({ input: "On 2026-03-30", stream: true })).text();
  const { live, replay } = await record(app, { script: repeat, variables: { day: "date" } });
  expect(await replay()).toBe(live);
});

test("an agent told to write to a new temporary folder replays and writes there", async () => {
  const app = async ({ openai }) => {
    const folder = temporaryDir();
    const input = [{ role: "user", content: `Write a note in ${folder}` }];
    let args = "";
    const stream = openai.responses.stream({ model: "gpt-5", input });
    stream.on("response.function_call_arguments.delta", ({ delta }) => {
      args += delta;
    });
    const [call] = (await stream.finalResponse()).output;
    const { path } = JSON.parse(args);
    writeFileSync(path, "note");
    input.push(call, { type: "function_call_output", call_id: call.call_id, output: `Wrote ${path}` });
    return { folder, answer: await asking(input)({ openai }) };
  };
  const script = inTurn(
    ({ body }) => calls("write", { path: join(body.input[0].content.split(" in ")[1], "note.txt") }),
    ({ body }) => body.input.at(-1).output,
  );
  const { live, replay } = await record(app, { script, variables: { folder: "tmpdir" } });
  const { folder, answer } = await replay();

  expect(folder).not.toBe(live.folder);
  expect(readFileSync(join(folder, "note.txt"), "utf8")).toBe("note");
  expect(answer).toBe(`Wrote ${join(folder, "note.txt")}`);
});

test("a replayed tool result holds today's value, in keys too", async () => {
  const app = (id) => agent(`Check ${id}`, { check: () => ({ [id]: { about: `job ${id}` } }) });
  const [recorded, today] = [randomUUID(), randomUUID()];
  const script = inTurn(calls("check", { id: recorded }), `${recorded} is fine`);
  const { replay } = await record(app(recorded), { script, variables: { id: "uuid" } });

  expect(await replay(app(today))).toEqual({
    text: `${today} is fine`,
    results: [{ [today]: { about: `job ${today}` } }],
  });
});

test("a chained turn and a tool name today's value though their own input does not", async () => {
  const app = (order) => async (proxy) => {
    const { id } = await proxy.openai.responses.create({ model: "gpt-5", input: `Track ${order}` });
    return [
      await asking("Which one?", { previous_response_id: id })(proxy),
      await callTool(proxy, "latest", {}, () => order),
    ];
  };
  const { replay } = await record(app("ord_1"), {
    script: inTurn("OK", "ord_1"),
    variables: { order: /ord_\w+/ },
  });
  expect(await replay(app("ord_2"))).toEqual(["ord_2", "ord_2"]);
});

test("a greedy pattern stops at the end of its string inside tool arguments", async () => {
  const app = (order) => agent(`Find ${order}`, { find: (args) => args });
  const script = inTurn(calls("find", { order: "ord_1", limit: 2 }), "Done");
  const { replay } = await record(app("ord_1"), { script, variables: { order: /ord_\S+/ } });
  expect((await replay(app("ord_2"))).results).toEqual([{ order: "ord_2", limit: 2 }]);
});

test("a miss that differs only in what presets cover gives the config line", async () => {
  const app = (day) => asking(`Job ${randomUUID()} on ${day}`);
  const { replay } = await record(app("2026-03-30"));

  expect(await replay(app("2026-03-31"))).toContain('variables: { uuid: "uuid", date: "date" },');
  expect(await replay(app("a whim"))).not.toContain("variables:");
});
