import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, OpenAIProvider, Runner, tool } from "@openai/agents";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { replayTool } from "../../src/index.ts";
import { calls } from "../support/replies.ts";
import { everythingIn, filesIn, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { behindProxy, setEnvironment } from "./support.ts";

const caught = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const never = () => expect.unreachable("The tool ran.");
const onlyRecording = (dir) => JSON.parse(readFileSync(join(dir, recordingsIn(dir)[0]), "utf8"));

/** Records `app(fn)`, then gives what it does in strict with a tool that must not run. */
async function roundTrip(fn, app, options) {
  const dir = temporaryDir();
  const live = await behindProxy({ dir }, () => app(replayTool("lookup", fn, options)));
  const replay = await behindProxy({ dir, mode: "strict" }, () => app(replayTool("lookup", never, options)));
  expect([...live.problems, ...replay.problems]).toEqual([]);
  return { dir, live: live.result, replayed: replay.result };
}

/** An Agents app whose model calls the tool once, then repeats its result. */
async function agentApp(name, execute) {
  const model = await upstream(({ body }) => body.input.at(-1).output ?? calls(name, { about: "printer" }));
  const parameters = z.object({ about: z.string() });
  const tools = [tool({ description: "", parameters, execute })];
  const app = async ({ openai }) => {
    const runner = new Runner({ modelProvider: new OpenAIProvider({ openAIClient: openai }) });
    return (await runner.run(new Agent({ name: "desk", model: "gpt-test", tools }), "Help")).finalOutput;
  };
  return { model, app };
}

describe("side effects", () => {
  test.each([
    ["replayed", { mode: "strict" }, 2],
    ["live", { mode: "off", toolMode: "strict" }, 4],
  ])(
    "create_ticket gives its recorded id and does not run, with the model %s",
    async (_, modes, requests) => {
      const createTicket = vi.fn(async () => ({ id: randomUUID() }));
      const { model, app } = await agentApp("create_ticket", replayTool("create_ticket", createTicket));
      const options = { dir: temporaryDir(), upstream: model.url };
      const live = await behindProxy(options, app);
      expect(JSON.parse(live.result)).toEqual(await createTicket.mock.results[0].value);
      createTicket.mockClear();

      const replay = await behindProxy({ ...options, ...modes }, app);

      expect(replay).toMatchObject({ result: live.result, problems: [] });
      expect(createTicket).not.toHaveBeenCalled();
      expect(model.requests).toHaveLength(requests);
    },
  );

  test("get_status replays pending, then done, and a third call is a miss", async () => {
    const states = ["pending", "done"];
    const twice = async (getStatus) => [await getStatus({ job: 1 }), await getStatus({ job: 1 })];
    const { dir, replayed } = await roundTrip(async () => states.shift(), twice);
    expect(replayed).toEqual(["pending", "done"]);

    const getStatus = replayTool("lookup", never);
    const { result } = await behindProxy({ dir, mode: "strict" }, () =>
      caught(twice(getStatus).then(() => getStatus({ job: 1 }))),
    );
    expect(result.message).toContain("recorded 2, asked 3");
  });

  test("a strict miss fails the run although the Agents SDK swallows it", async () => {
    const { model, app } = await agentApp("refund", replayTool("refund", never));
    const options = { dir: temporaryDir(), upstream: model.url, mode: "off", toolMode: "strict" };

    const { result, problems } = await behindProxy(options, app);

    expect(result).toContain("An error occurred");
    expect(problems).toMatchObject([{ code: "miss", message: expect.stringContaining("tool refund") }]);
  });

  test("tool mode record runs the tool again, and off stores nothing", async () => {
    const dir = temporaryDir();
    let count = 0;
    const next = replayTool("next", async () => ++count);
    const results = [];
    for (const toolMode of ["auto", "auto", "record", "off", "strict"])
      results.push((await behindProxy({ dir, mode: "strict", toolMode }, () => next())).result);
    expect(results).toEqual([1, 1, 2, 3, 2]);
  });

  test("a tool that is wrapped twice keeps its takes in order", async () => {
    const states = ["pending", "done"];
    const inner = replayTool("lookup", async () => states.shift());
    const { replayed } = await roundTrip(inner, async (lookup) => [await lookup(), await lookup()]);
    expect(replayed).toEqual(["pending", "done"]);
  });
});

describe("results", () => {
  test("undefined, null, falsy and nested values replay as they were", async () => {
    const values = [undefined, null, 0, "", false, [], { deep: [{ text: "é😀\n" }] }];
    const app = (lookup) => Promise.all(values.map((_, index) => lookup(index)));
    expect((await roundTrip(async (index) => values[index], app)).replayed).toStrictEqual(values);
  });

  test("an error replays with its class, message and fields, and without its stack", async () => {
    const thrown = Object.assign(new RangeError("No such order"), { code: "E_ORDER", status: 404 });
    const { dir, live, replayed } = await roundTrip(
      () => Promise.reject(thrown),
      (lookup) => caught(lookup()),
    );
    expect(live).toBe(thrown);
    expect(replayed).toBeInstanceOf(RangeError);
    expect(replayed).toMatchObject({ message: "No such order", code: "E_ORDER", status: 404 });
    expect(everythingIn(dir)).not.toContain(import.meta.dirname);
  });

  test("a thrown value that is no Error replays as that value", async () => {
    const values = ["busy", { code: 7 }, null, Object.create(null)];
    const app = (lookup) => Promise.all(values.map((_, index) => caught(lookup(index))));
    expect((await roundTrip((index) => Promise.reject(values[index]), app)).replayed).toEqual(values);
  });

  const circular = {};
  circular.self = circular;
  test.each([
    ["result.at is a Date", { at: new Date() }],
    ["result[0] is a bigint", [1n]],
    ["result is NaN", Number.NaN],
    ["result is a Map", new Map()],
    ["result.self is a circular reference", circular],
  ])("%s: an error names the tool, fails the run and writes nothing", async (cause, value) => {
    const dir = temporaryDir();
    const { result, problems } = await behindProxy({ dir }, () => caught(replayTool("clock", () => value)()));
    expect(result.message).toContain(`The clock tool cannot be recorded: ${cause}`);
    expect(problems).toHaveLength(1);
    expect(filesIn(dir)).toEqual([]);
  });
});

describe("what counts", () => {
  test("every argument counts, and a framework's context does not", async () => {
    const app = async (add) => [await add(1, 2, { toolCallId: randomUUID() }), await add(1, 3)];
    expect((await roundTrip(async (a, b) => a + b, app)).replayed).toEqual([3, 4]);
  });

  test("a tool that changes its argument is stored with the one it was given", async () => {
    const { dir } = await roundTrip(
      async (list) => list.pop(),
      (lookup) => lookup([1, 2]),
    );
    expect(onlyRecording(dir).input).toEqual([1, 2]);
  });

  test("an argument that JSON cannot hold needs a key, which gets every argument", async () => {
    const { result } = await behindProxy({ dir: temporaryDir() }, () =>
      caught(replayTool("query", never)(new Map())),
    );
    expect(result.message).toMatch(/query tool .* input is a Map.* key callback/);

    const app = async (query) => [await query(new Map(), randomUUID(), "a"), await query(new Map(), "", "b")];
    const { dir, replayed } = await roundTrip((_db, _id, sql) => sql, app, {
      key: async (_db, _id, sql) => sql,
    });
    expect(replayed).toEqual(["a", "b"]);
    expect(onlyRecording(dir).pinned).toBe(true);
  });

  test("a tool's new version is a miss that says so, and the global version retires no tool", async () => {
    const { dir } = await roundTrip(
      async () => "old",
      (lookup) => lookup(),
      { version: async () => "1" },
    );
    const at = (version) => replayTool("lookup", never, { version })();
    const { result } = await behindProxy({ dir, mode: "strict", version: "9" }, async () => [
      await at("1"),
      (await caught(at("2"))).message,
    ]);
    expect(result).toEqual([
      "old",
      expect.stringContaining('It has version "1", and the version is now "2"'),
    ]);
  });

  test("the config's rules apply to a tool that has none of its own", async () => {
    const tools = {
      search: { key: ({ text }) => text, sanitize: (recording) => ({ ...recording, output: "x" }) },
    };
    const options = { dir: temporaryDir(), tools };
    const app = () => replayTool("search", async () => "found")({ text: "a", trace: randomUUID() });
    expect((await behindProxy(options, app)).result).toBe("found");
    expect((await behindProxy({ ...options, mode: "strict" }, app)).result).toBe("x");
    expect(onlyRecording(options.dir).pinned).toBeUndefined();
  });

  test("an address that sanitize blanks is in no file, and the model's next request still hits", async () => {
    const sanitize = vi.fn((recording) => ({ ...recording, output: { email: "nobody@example.com" } }));
    const owner = replayTool("owner", async () => ({ email: "ada@corp.test" }), { sanitize });
    const { model, app } = await agentApp("owner", owner);
    const dir = temporaryDir();
    expect((await behindProxy({ dir, upstream: model.url }, app)).result).toContain("ada@corp.test");
    expect(everythingIn(dir)).not.toContain("ada@corp.test");
    sanitize.mockClear();

    const replay = await behindProxy({ dir, mode: "strict" }, app);

    expect(replay).toMatchObject({ result: '{"email":"nobody@example.com"}', problems: [] });
    expect(sanitize).not.toHaveBeenCalled();
  });

  test.each(["key", "sanitize", "version"])(
    "a %s that throws is a clear error and writes nothing",
    async (rule) => {
      const dir = temporaryDir();
      const lookup = replayTool("lookup", async () => 1, { [rule]: () => Promise.reject(new Error("Oops")) });
      const { result, problems } = await behindProxy({ dir }, () => caught(lookup()));
      expect(result.message).toContain(`The lookup tool's ${rule} callback threw: Oops`);
      expect(problems).toHaveLength(1);
      expect(filesIn(dir)).toEqual([]);
    },
  );

  test("a misspelled option, a wrong type and a missing name or function are refused at once", () => {
    expect(() => replayTool("a", never, { sanitise: never })).toThrow('unknown option "sanitise"');
    expect(() => replayTool("a", never, { version: 2 })).toThrow("version must be a string or a function");
    expect(() => replayTool(never)).toThrow("needs a name");
    expect(() => replayTool("a")).toThrow("needs a function");
  });
});

describe("finding the proxy", () => {
  test("with no proxy and no variable it just calls the function, with its this and its values", async () => {
    const shop = {
      opened: new Date(),
      since: replayTool(
        "since",
        function () {
          return this.opened;
        },
        { key: never },
      ),
    };
    expect(await shop.since(new Map())).toBe(shop.opened);
  });

  test("OPENAI_BASE_URL alone finds the proxy and its session", async () => {
    const dir = temporaryDir();
    const { url } = await proxy({ dir, toolMode: "auto" });
    setEnvironment({ OPENAI_BASE_URL: url.replace("/v1", "/s/checkout/v1") });
    await replayTool("lookup", async () => 1)();
    expect(filesIn(dir)).toEqual([expect.stringMatching(/^checkout.tool-lookup\./)]);
  });

  test("a local model server is not taken for the proxy", async () => {
    const server = await upstream();
    setEnvironment({ OPENAI_BASE_URL: server.url });
    const lookup = replayTool("lookup", async () => "live");
    expect([await lookup(), await lookup()]).toEqual(["live", "live"]);
    expect(server.requests.map(({ path }) => path)).toEqual(["/_respool/health"]);
  });

  test("a proxy that is gone is an error, and the tool does not run", async () => {
    await behindProxy({ dir: temporaryDir() }, () => {});
    await expect(replayTool("lookup", never)()).rejects.toThrow("Cannot reach respool");
  });

  test("a test that stubs fetch still reaches the proxy", async () => {
    vi.stubGlobal("fetch", async () => new Response("stubbed"));
    onTestFinished(() => vi.unstubAllGlobals());
    const page = async () => (await fetch("data:,live")).text();
    expect((await roundTrip(page, (lookup) => lookup())).replayed).toBe("stubbed");
  });
});
