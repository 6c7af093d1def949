import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MCPServerStdio, toolNamespace, webSearchTool } from "@openai/agents";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { toolCalls } from "vitest-evals/harness";
import { executeWithReplay } from "vitest-evals/replay";
import { replayTool } from "../../../src/index.ts";
import { behindProxy, setEnvironment } from "../../client/support.ts";
import { calls } from "../../support/replies.ts";
import { everythingIn, filesIn, proxy, repository, temporaryDir } from "../../support/setting.ts";
import {
  agent,
  failureOf,
  idTool,
  liveModel,
  replaysOf,
  runnerAt,
  setToolMode,
  usesEveryTool,
} from "./support.ts";

const toolReplay = { ticket: true };
const deskWith = (execute, config) => agent("desk", { tools: [idTool("ticket", execute, config)] });

/** Records, then replays in strict, which must give the same calls and output. */
async function roundTrip(model, options) {
  const live = await model.run(options);
  setToolMode("strict");
  const replay = await model.run(options);
  expect(toolCalls(replay)).toEqual(toolCalls(live));
  expect(replay.output).toEqual(live.output);
  return { live, replay };
}

describe("which tools", () => {
  const places = {
    "on the agent": (desk) => desk,
    "behind a handoff": (desk) => agent("triage", { handoffs: [desk] }),
    "inside an agent-as-tool": (desk) => agent("boss", { tools: [desk.asTool({ toolName: "ask" })] }),
    "of an agent that a tool starts": (desk, url) =>
      agent("boss", {
        tools: [idTool("delegate", async () => (await runnerAt(url).run(desk, "Go")).finalOutput)],
      }),
  };
  describe.each(Object.entries(places))("a tool %s", (_, place) => {
    test("replays with the model live", async () => {
      const model = await liveModel();
      const execute = vi.fn(async () => randomUUID());
      const { live, replay } = await roundTrip(model, {
        agent: place(deskWith(execute), model.url),
        toolReplay,
      });
      expect(execute).toHaveBeenCalledOnce();
      expect([live, replay].map((run) => replaysOf(run).at(-1))).toEqual(["recorded", "replayed"]);
      expect(model.requests).toHaveLength(2 * live.usage.metadata.requests);
    });

    test("never runs on a strict miss, which fails the run", async () => {
      const model = await liveModel();
      const execute = vi.fn();
      setToolMode("strict");
      const error = await failureOf(model.run({ agent: place(deskWith(execute), model.url), toolReplay }));
      expect(error.message).toMatch(/^No recording matches tool ticket/);
      expect(toolCalls(error.vitestEvalsRun).at(-1)).toMatchObject({ name: "ticket", status: "error" });
      expect(execute).not.toHaveBeenCalled();
    });
  });

  test("tools of a local stdio MCP server replay, and one that threw shows as an error", async () => {
    const log = join(temporaryDir(), "calls.log");
    const args = [join(repository, "test/fixtures/agents/mcp-server.mjs"), log];
    const server = new MCPServerStdio({ command: process.execPath, args, clientSessionTimeoutSeconds: 60 });
    onTestFinished(() => server.close());
    await server.connect();
    const model = await liveModel();
    const depot = agent("depot", { mcpServers: [server] });

    const { replay } = await roundTrip(model, { agent: depot, toolReplay: { reserve: true, cancel: true } });

    expect(readFileSync(log, "utf8")).toBe("reserve\ncancel\n");
    expect(toolCalls(replay)).toMatchObject([{ status: "ok" }, { error: { message: "Already shipped" } }]);
    await expect(model.run({ agent: depot, toolReplay: { reserv: true } })).rejects.toThrow(
      "unknown tool reserv ",
    );
  });

  test("tools of one name in two namespaces have their own recordings", async () => {
    const model = await liveModel(
      ({ body: { input } }) =>
        input.at(-1).output ?? { ...calls("ticket", { id: "7" }), namespace: input[0].content },
    );
    const tools = ["rail", "air"].flatMap((name) =>
      toolNamespace({ name, description: name, tools: [idTool("ticket", async () => name)] }),
    );
    const run = async (input) =>
      (await model.run({ agent: agent("desk", { tools }), toolReplay }, input)).output;
    expect([await run("rail"), await run("air")]).toEqual(["rail", "air"]);
    expect(filesIn(model.dir)).toHaveLength(2);
  });

  test("a tool that is not named, or named false, stays live", async () => {
    const model = await liveModel();
    const execute = vi.fn(async () => "live");
    await roundTrip(model, {
      agent: agent("desk", { tools: [idTool("a", execute), idTool("b", execute)] }),
      toolReplay: { b: false },
    });
    expect(execute).toHaveBeenCalledTimes(4);
    expect(filesIn(model.dir)).toEqual([]);
  });

  test("a misspelled or hosted name is refused before anything runs, and any unknown name in the end", async () => {
    const model = await liveModel();
    const desk = agent("desk", { tools: [idTool("ticket", async () => "ok"), webSearchTool()] });
    const run = (name) => model.run({ agent: desk, toolReplay: { [name]: true } });
    await expect(run("tickets")).rejects.toThrow("unknown tool tickets (known: ticket)");
    await expect(run("web_search")).rejects.toThrow("only function tools");
    expect(model.requests).toEqual([]);
    await expect(run("refund_order")).rejects.toThrow("unknown tool refund_order");
  });

  test.each([{}, toolReplay])(
    "a replayTool inside execute joins the harness's run (toolReplay: %j)",
    async (toolReplay) => {
      const model = await liveModel();
      const options = { agent: deskWith(replayTool("ticket", async () => randomUUID())), toolReplay };
      setToolMode("strict");
      await expect(model.run(options)).rejects.toThrow("No recording matches tool ticket");
      setToolMode("auto");
      const { replay } = await roundTrip(model, options);
      expect(replaysOf(replay)).toEqual(["replayed"]);
      expect(filesIn(model.dir)).toHaveLength(1);
    },
  );
});

describe("what replays", () => {
  test("an undefined result, and an error with the text that the model was given", async () => {
    const fail = vi.fn(() => Promise.reject(new TypeError("No printer")));
    const tools = [
      idTool("quiet", async () => {}),
      idTool("ticket", fail, { errorFunction: () => "Try later" }),
    ];
    const { replay } = await roundTrip(await liveModel(), {
      agent: agent("desk", { tools }),
      toolReplay: { quiet: true, ticket: true },
    });
    expect(toolCalls(replay)).toMatchObject([
      { status: "ok" },
      { error: { message: "No printer", type: "TypeError" } },
    ]);
    expect(replay.output).toContain("Try later");
    expect(fail).toHaveBeenCalledOnce();
  });

  test("an error that ends the run", async () => {
    const model = await liveModel();
    const fail = vi.fn(() => Promise.reject(new Error("No printer")));
    for (const mode of ["auto", "strict"]) {
      setToolMode(mode);
      await expect(model.run({ agent: deskWith(fail, { errorFunction: null }), toolReplay })).rejects.toThrow(
        "No printer",
      );
    }
    expect(fail).toHaveBeenCalledOnce();
  });

  test("a timeout", async () => {
    const hang = vi.fn(() => new Promise(() => {}));
    const { replay } = await roundTrip(await liveModel(), {
      agent: deskWith(hang, { timeoutMs: 1000 }),
      toolReplay,
    });
    expect(replay.output).toContain("timed out");
    expect(toolCalls(replay)).toMatchObject([{ status: "error" }]);
    expect(hang).toHaveBeenCalledOnce();
  });

  test("not a tool that was aborted with its test", async () => {
    const model = await liveModel();
    const controller = new AbortController();
    const execute = async (_, __, { signal }) => {
      setImmediate(() => controller.abort());
      await once(signal, "abort");
      throw signal.reason;
    };
    await failureOf(model.run({ agent: deskWith(execute), toolReplay }, "Go", controller.signal));
    expect(filesIn(model.dir)).toEqual([]);
  });

  test("not a Date, which is an error that names the tool", async () => {
    const running = (await liveModel()).run({ agent: deskWith(async () => new Date()), toolReplay });
    await expect(running).rejects.toThrow("The ticket tool cannot be recorded: result is a Date");
  });

  test("key, sanitize and version, with the run's input in the context", async () => {
    const model = await liveModel();
    const execute = vi.fn(async () => "ada@corp.test");
    const sanitize = (recording) => ({ ...recording, output: "someone" });
    const run = (input, version) =>
      model.run(
        {
          agent: deskWith(execute),
          toolReplay: { ticket: { key: ({ id }, { input }) => [id, input], sanitize, version } },
        },
        input,
      );
    expect((await run("Go", "1")).output).toBe("ada@corp.test");
    expect(everythingIn(model.dir)).not.toContain("ada@");
    setToolMode("strict");
    expect((await run("Go", "1")).output).toBe("someone");
    await expect(run("Other", "1")).rejects.toThrow("No recording matches");
    await expect(run("Go", "2")).rejects.toThrow('version is now "2"');
  });
});

describe("with no plugin", () => {
  test("takes are counted for each run, so repeated, reordered and parallel tests all replay", async () => {
    const [one, two, three] = await Promise.all([1, 2, 3].map((times) => liveModel(usesEveryTool(times))));
    const states = ["pending", "done"];
    const options = { agent: deskWith(async () => states.shift() ?? "ran again"), toolReplay };
    await one.run(options);
    await two.run(options);

    for (const mode of ["auto", "strict"]) {
      setToolMode(mode);
      const runs = await Promise.all([two, one, two, one].map((model) => model.run(options)));
      expect(runs.map(({ output }) => output)).toEqual([
        "pending | done",
        "pending",
        "pending | done",
        "pending",
      ]);
    }
    expect((await three.run(options)).output).toBe("pending | done | pending");
  });

  test("record runs the tool again and keeps another test's later takes; off stores nothing", async () => {
    const [one, two] = await Promise.all([1, 2].map((times) => liveModel(usesEveryTool(times))));
    let count = 0;
    const options = { agent: deskWith(async () => `${++count}`), toolReplay };
    const outputs = [];
    for (const [mode, model] of [
      ["auto", two],
      ["record", one],
      ["off", one],
      ["strict", two],
    ]) {
      setToolMode(mode);
      outputs.push((await model.run(options)).output);
    }
    expect(outputs).toEqual(["1 | 2", "3", "4", "3 | 2"]);
  });

  test("with nothing set it records to .vitest-evals/recordings, and in CI runs no tool", async () => {
    const model = await liveModel();
    const [before, cwd] = [process.cwd(), temporaryDir()];
    process.chdir(cwd);
    onTestFinished(() => process.chdir(before));
    setEnvironment({ VITEST_EVALS_REPLAY_DIR: undefined });
    const { session } = await model.run({ agent: deskWith(async () => "ok"), toolReplay });
    const { recordingPath, cacheKey } = session.events[2].metadata.replay;
    expect(filesIn(cwd)).toEqual([recordingPath]);
    expect(recordingPath).toBe(join(".vitest-evals/recordings/default", `tool-ticket.${cacheKey}.json`));

    const calls = [];
    process.chdir(temporaryDir());
    setEnvironment({ CI: "true" });
    const agent = deskWith(async (input) => calls.push(input));
    await expect((await liveModel()).run({ agent, toolReplay })).rejects.toThrow("No recording matches");
    expect(calls).toEqual([]);
  });

  test("a local model server gets only the model's calls, and a proxy known only by its base URL gets the tools", async () => {
    const model = await liveModel();
    const options = { agent: deskWith(async () => "ok"), toolReplay };
    setEnvironment({ OPENAI_BASE_URL: model.url });
    await model.run(options);
    expect(model.requests.map(({ path }) => path)).toEqual(["/v1/responses", "/v1/responses"]);

    const dir = temporaryDir();
    const { url } = await proxy({ dir, upstream: model.url });
    setEnvironment({ OPENAI_BASE_URL: url });
    await model.run({ ...options, runner: runnerAt(url) });
    expect(filesIn(dir)).toContainEqual(expect.stringContaining("tool-ticket"));
  });

  test("a misspelled mode is an error, and nothing runs", async () => {
    const model = await liveModel();
    setToolMode("stirct");
    await expect(model.run({ agent: deskWith(vi.fn()), toolReplay })).rejects.toThrow(
      "auto, strict, accept, record, capture, off",
    );
    expect(model.requests).toEqual([]);
  });
});

describe("recordings that vitest-evals wrote", () => {
  const recordThere = (execute, replay = true) =>
    executeWithReplay({ toolName: "ticket", args: { id: "7" }, context: {}, execute, replay });
  const live = vi.fn(async () => "live");

  test.each([
    ["with no options", true],
    ["under key and version", { key: ({ id, absent }) => ({ z: [id], absent, a: 1 }), version: "v2" }],
  ])("replay as they are %s, as often as asked, with and without a proxy", async (_, ticket) => {
    const model = await liveModel(usesEveryTool(2));
    const { replay } = await recordThere(() => "T-1", ticket);
    const before = everythingIn(model.dir);
    const options = { agent: deskWith(live), toolReplay: { ticket } };

    const auto = await model.run(options);
    setToolMode("strict");
    const strict = await model.run(options);
    const proxied = await behindProxy({ dir: temporaryDir() }, () => model.run(options));

    for (const run of [auto, strict, proxied.result]) {
      expect(run.output).toBe("T-1 | T-1");
      expect(run.session.events[2].metadata.replay).toEqual({ ...replay, status: "replayed" });
    }
    expect(proxied.counts.replayed).toBe(2);
    expect(everythingIn(model.dir)).toBe(before);
  });

  test("a recorded error is thrown again", async () => {
    const model = await liveModel();
    await failureOf(recordThere(() => Promise.reject(new Error("No printer"))));
    await expect(model.run({ agent: deskWith(live), toolReplay })).rejects.toThrow("No printer");
  });

  test("one saved with a BOM and CRLF replays; a damaged one is an error until record replaces it", async () => {
    const model = await liveModel();
    const { recordingPath } = (await recordThere(() => "T-1")).replay;
    const run = () => model.run({ agent: deskWith(live), toolReplay });
    writeFileSync(recordingPath, `\uFEFF${readFileSync(recordingPath, "utf8").replaceAll("\n", "\r\n")}`);
    expect((await run()).output).toBe("T-1");

    writeFileSync(recordingPath, "{");
    await expect(run()).rejects.toThrow(`Cannot read ${recordingPath}`);
    for (const mode of ["record", "strict"]) {
      setToolMode(mode);
      expect((await run()).output).toBe("live");
    }
  });
});
