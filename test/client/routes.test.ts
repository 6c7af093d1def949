import { expect, test } from "vitest";
import { everythingIn, filesIn, proxy, temporaryDir } from "../support/setting.ts";

/** A client with nothing but HTTP and JSON, as another language has. */
async function client(options, prefix = "") {
  const started = await proxy(options);
  const post = async (route, body) => {
    const url = started.url.replace(/\/v1$/, `${prefix}/_respool/tools/${route}`);
    const reply = await fetch(url, { method: "POST", body: JSON.stringify(body) });
    return { status: reply.status, outcome: reply.headers.get("x-respool"), ...(await reply.json()) };
  };
  const execute = async (call, result) =>
    post("end", { ticket: (await post("begin", call)).ticket, ...result });
  return { post, execute, close: started.close };
}
const weather = { name: "weather", input: { city: "Oslo", unit: "C" } };

test("begin and end record a result and an error, which replay in order", async () => {
  const dir = temporaryDir();
  const live = await client({ dir, toolMode: "auto" }, "/s/trip");
  const first = await live.execute(weather, { output: { degrees: 4 } });
  await live.execute(weather, { error: { message: "Down", type: "IOError", errno: 5 } });
  expect(first).toMatchObject({ outcome: "recorded", file: expect.stringMatching(/trip.tool-weather\./) });

  const { post } = await client({ dir }, "/s/trip");
  const reordered = { input: { unit: "C", city: "Oslo" }, name: "weather" };
  expect(await post("begin", reordered)).toEqual({
    status: 200,
    outcome: "replayed",
    action: "replay",
    file: first.file,
    output: { degrees: 4 },
  });
  expect((await post("begin", weather)).error).toEqual({ message: "Down", type: "IOError", errno: 5 });
});

test("a strict miss is a 400 that shows the difference and fails the run", async () => {
  const dir = temporaryDir();
  await (await client({ dir, toolMode: "auto" })).execute(weather, { output: 4 });
  const { post, close } = await client({ dir });
  const miss = await post("begin", { name: "weather", input: { city: "Bergen", unit: "C" } });
  expect(miss).toMatchObject({ status: 400, outcome: "miss", error: { code: "respool_miss" } });
  expect(miss.error.message).toMatch(/city[\s\S]*Oslo[\s\S]*Bergen/);
  expect((await close()).problems).toHaveLength(1);
});

test("key, sanitized and secrets decide what counts and what is written", async () => {
  const dir = temporaryDir();
  const token = "only-this-process-knows-it";
  const { execute } = await client({ dir, toolMode: "auto" });
  await execute(
    { name: "login", input: { user: "ada" }, key: 1, secrets: [token] },
    { output: { token, phone: "555-0100" }, sanitized: { output: { token, phone: "-" } } },
  );
  expect(everythingIn(dir)).not.toMatch(/ada"|555-0100|only-this/);
  const replay = await (await client({ dir })).post("begin", { name: "login", input: "other", key: 1 });
  expect(replay.output.phone).toBe("-");
});

test("a cancelled execution leaves no file and no gap, and its ticket is spent", async () => {
  const dir = temporaryDir();
  const { post, execute, close } = await client({ dir, toolMode: "auto" });
  const { ticket } = await post("begin", weather);
  expect(await post("end", { ticket, cancelled: true })).toEqual({ status: 200, outcome: "passed" });
  expect(await post("end", { ticket })).toMatchObject({
    status: 404,
    error: { code: "respool_unknown_ticket" },
  });
  await execute(weather, { output: 4 });
  expect(filesIn(dir)).toEqual([expect.stringMatching(/\.[0-9a-f]{20}\.json$/)]);
  expect((await close()).problems).toEqual([]);
});

test("a fallback replays until respool has a recording of its own", async () => {
  const dir = temporaryDir();
  const call = { ...weather, fallback: { file: "old.json", output: "old" } };
  const before = await client({ dir });
  for (const _ of [1, 2])
    expect(await before.post("begin", call)).toMatchObject({ file: "old.json", output: "old" });

  await (await client({ dir, toolMode: "record" })).execute(call, { output: "new" });
  const after = await client({ dir });
  expect((await after.post("begin", call)).output).toBe("new");
  expect((await after.post("begin", call)).outcome).toBe("miss");
});

test("a wrong body is refused with the field's name", async () => {
  const { post } = await client({ dir: temporaryDir() });
  expect((await post("begin", { name: "a", args: {} })).error.message).toContain('unknown key "args"');
  expect((await post("begin", {})).error.message).toContain("name:");
  expect((await post("end", { ticket: "t", error: "text" })).error.message).toContain("error:");
});
