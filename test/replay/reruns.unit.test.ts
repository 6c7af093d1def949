// One proxy outlives many passes of an app, as under `respool serve`. None of the server's tools has `readOnlyHint`.
import { expect, test } from "vitest";
import { asking } from "../support/cycle.ts";
import { connect, httpServer, overHttp } from "../support/mcp/mcp.ts";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";

/** The tool `roll` stands for a read: each live call of it gives another answer. */
async function serving() {
  const [server, model, dir] = [await httpServer(), await upstream(), temporaryDir()];
  return (mode) => proxy({ dir, mode, repeat: "cycle", upstream: model.url, mcp: { weather: server.url } });
}

/** Takes a step for each word: `read`, or a city to write. It gives what was read. */
async function steps(connection, words) {
  const read = [];
  for (const word of words.split(" ")) {
    const { call } = await connection();
    if (word === "read") read.push(await call("roll").catch(() => "miss"));
    else await call("get-weather", { city: word });
  }
  return read;
}

async function app(started, words) {
  const connection = await connect(overHttp(started));
  return steps(() => connection, words);
}

const liveCalls = async (started) => (await started.close()).counts.recorded;

test.each(["Oslo read", "read Oslo read", "Oslo read read Rome read"])(
  "an unchanged rerun of `%s` runs no tool, in auto and in strict",
  async (words) => {
    const once = await (await serving())("auto");
    await app(once, words);
    const serve = await serving();
    const auto = await serve("auto");
    const live = await app(auto, words);
    expect(new Set(live).size).toBe(live.length);
    expect([await app(auto, words), await app(auto, words)]).toEqual([live, live]);
    expect(await liveCalls(auto)).toBe(await liveCalls(once));
    for (const mode of ["strict", "auto"]) {
      const started = await serve(mode);
      for (let pass = 0; pass < 3; pass++) expect(await app(started, words)).toEqual(live);
      expect(await liveCalls(started)).toBe(0);
    }
  },
);

test.each(["", "Bern "])(
  "after an edit to the write in `%sOslo read`, the read is new and then replays",
  async (first) => {
    const auto = await (await serving())("auto");
    const before = await app(auto, `${first}Oslo read`);
    const after = await app(auto, `${first}Rome read`);
    expect(after).not.toEqual(before);
    for (let pass = 0; pass < 2; pass++) expect(await app(auto, `${first}Rome read`)).toEqual(after);
  },
);

test("a read after another write is never the old one, whichever connections make the calls", async () => {
  const auto = await (await serving())("auto");
  const read = [
    ...(await steps(() => connect(overHttp(auto)), "read Oslo read Rome read")),
    ...(await app(auto, "Bern read Paris")),
    ...(await app(auto, "read")),
  ];
  expect(new Set(read).size).toBe(5);
});

test("strict misses a read that was not recorded after the second write", async () => {
  const serve = await serving();
  const auto = await serve("auto");
  const [live] = await app(auto, "Oslo read Rome");
  await auto.close();
  expect(await app(await serve("strict"), "Oslo read Rome read")).toEqual([live, "miss"]);
});

test.each(["one connection", "a connection for each call"])(
  "an app with %s is seen to start again by its model call",
  async (style) => {
    const auto = await (await serving())("auto");
    const kept = await connect(overHttp(auto));
    const pass = async () => {
      await asking("Plan")(auto);
      return steps(() => (style === "one connection" ? kept : connect(overHttp(auto))), "read Oslo read");
    };
    const live = await pass();
    expect(live[1]).not.toBe(live[0]);
    expect([await pass(), await pass()]).toEqual([live, live]);
  },
);
