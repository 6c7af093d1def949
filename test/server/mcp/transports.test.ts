// What holds over both transports, with the official SDK on both sides.
import { randomUUID } from "node:crypto";
import { LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { Agent, MCPServerStdio, MCPServerStreamableHttp, OpenAIProvider, Runner } from "@openai/agents";
import { describe, expect, test, vi } from "vitest";
import { loadSession } from "../../../src/index.ts";
import { respool } from "../../support/cli.ts";
import {
  connect,
  httpServer,
  overHttp,
  overStdio,
  rootOf,
  stdioProject,
  wrapped,
} from "../../support/mcp/mcp.ts";
import { calls } from "../../support/replies.ts";
import { everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";

vi.setConfig({ testTimeout: 60_000 });

const TOKENS = ["Zx81kLq0Pw73nVb2Rt55aa", "Qm42hYe9Uc18sDf6Gj07bb"];

const transports = {
  stdio: async (place = "here") => {
    const { cwd, log, remove } = stdioProject();
    const options = (started, [token, key] = []) => ({
      flags: ["--name", place],
      args: [place, ...(key ? ["--api-key", key] : [])],
      env: { RESPOOL_URL: rootOf(started), ...(token && { WEATHER_TOKEN: token }) },
    });
    return {
      log,
      remove,
      transport: (started, tokens) => overStdio(cwd, options(started, tokens)),
      forAgents: (started) => new MCPServerStdio(wrapped(cwd, options(started))),
    };
  },
  http: async (place = "here") => {
    const { url, log, close } = await httpServer({ place });
    return {
      log: () => log,
      remove: close,
      mcp: { [place]: url },
      transport: (started, tokens) =>
        overHttp(started, place, tokens && { authorization: `Bearer ${tokens[0]}`, "x-api-key": tokens[1] }),
      forAgents: (started) => new MCPServerStreamableHttp({ url: `${rootOf(started)}/mcp/${place}` }),
    };
  },
};

describe.each(Object.entries(transports))("over %s", (_name, startServer) => {
  async function setUp(rules) {
    const [dir, server] = [temporaryDir(), await startServer()];
    /** Returns the run's counts and problems. */
    const pass = async (mode, use, { tokens, capabilities, ...settings } = {}) => {
      const started = await proxy({ dir, mode, mcp: server.mcp, ...rules, ...settings });
      const client = await connect(server.transport(started, tokens), capabilities);
      await use(client);
      await client.close();
      return started.close();
    };
    return { dir, server, pass, filesOf: (tool) => recordingsIn(dir).filter((file) => file.includes(tool)) };
  }

  test("a session replays in another order with the server removed, progress and repeats included", async () => {
    const { server, pass } = await setUp();
    const steps = Object.entries({
      tools: (client) => client.listTools(),
      oslo: (client) => client.call("get-weather", { city: "Oslo" }),
      rome: (client) => client.call("get-weather", { city: "Rome\u2028" }),
      rolls: (client) => Promise.all([client.call("roll"), client.call("roll")]),
      failure: (client) => client.callTool({ name: "fail", arguments: {} }),
      notes: (client) => client.readResource({ uri: "notes://today" }),
      error: (client) =>
        client.readResource({ uri: "notes://never" }).catch(({ code, message }) => [code, message]),
      progress: async (client) => {
        const seen = [];
        await client.call("slow", {}, { onprogress: ({ progress }) => seen.push(progress) });
        return seen;
      },
    });
    const [live, replayed] = [{}, {}];
    await pass("auto", async (client) => {
      for (const [name, step] of steps) live[name] = await step(client);
    });
    expect(live).toMatchObject({
      oslo: "Sunny in Oslo, says here",
      progress: [1, 2, 3],
      failure: { isError: true },
      error: [-32602, expect.stringContaining("not found")],
    });
    expect(live.rolls[0]).not.toBe(live.rolls[1]);

    server.remove();
    const { counts, problems } = await pass("strict", async (client) => {
      await client.ping();
      for (const [name, step] of steps.toReversed()) replayed[name] = await step(client);
    });
    expect(replayed).toEqual(live);
    expect([counts.replayed, problems]).toEqual([10, []]);
  });

  test("the server is left alone until a call goes live, and then gets a session of its own", async () => {
    const { server, pass } = await setUp();
    await pass("auto", (client) => client.call("get-weather", { city: "Oslo" }));
    const { counts } = await pass("auto", async (client) => {
      await client.call("get-weather", { city: "Oslo" });
      expect(server.log()).toEqual(["start", "get-weather"]);
      const answers = await Promise.all(["Rome", "Bern"].map((city) => client.call("get-weather", { city })));
      expect(answers).toEqual(["Sunny in Rome, says here", "Sunny in Bern, says here"]);
    });
    expect(server.log()).toEqual(["start", "get-weather", "start", "get-weather", "get-weather"]);
    expect(counts).toMatchObject({ replayed: 2, recorded: 2 });
  });

  test("a strict miss says what differs, reaches no server, and fails the run though it is swallowed", async () => {
    const { server, pass } = await setUp();
    const ask = (client, city, _meta) => client.callTool({ name: "get-weather", arguments: { city }, _meta });
    await pass("auto", (client) => ask(client, "Oslo", { tenant: "a", traceparent: "1" }));
    const { problems } = await pass("strict", async (client) => {
      await expect(ask(client, "Rome", { tenant: "a" })).rejects.toThrow(
        /No recording matches.*"Oslo".*"Rome"/s,
      );
      await expect(ask(client, "Oslo", { tenant: "b" })).rejects.toThrow(/_meta\.tenant/);
      await ask(client, "Oslo", { tenant: "a", traceparent: "2" });
    });
    expect(problems.map(({ code }) => code)).toEqual(["miss", "miss"]);
    expect(server.log()).toEqual(["start", "get-weather"]);
  });

  test("a call that is cancelled, or that the server dies in, is not recorded", async () => {
    const { server, pass, filesOf } = await setUp();
    await pass("auto", async (client) => {
      const cancel = new AbortController();
      const hung = client.call("hang", {}, { signal: cancel.signal }).catch(() => "gave up");
      await vi.waitFor(() => expect(server.log()).toContain("hang"), 20_000);
      cancel.abort();
      expect(await hung).toBe("gave up");
      await vi.waitFor(() => expect(server.log()).toContain("cancelled"), 20_000);
      await expect(client.call("die")).rejects.toThrow(/nothing was recorded|Cannot reach/);
    });
    expect([...filesOf("hang"), ...filesOf("die")]).toEqual([]);
  });

  test("credentials reach no file, and a replay works with others", async () => {
    const { dir, pass } = await setUp();
    const logs = [];
    const whoami = (client) => {
      client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => logs.push(params.data));
      return client.call("whoami");
    };
    await pass("auto", whoami, { tokens: TOKENS });
    for (const token of TOKENS) {
      expect(logs[0]).toContain(token);
      expect(everythingIn(dir)).not.toContain(token);
    }
    const { problems } = await pass("strict", whoami, { tokens: TOKENS.map((token) => token.toLowerCase()) });
    expect(problems).toEqual([]);
    expect(logs[1]).toMatch(/^You are/);
  });

  test("two servers with a tool of one name never share a recording", async () => {
    const [dir, north, south] = [temporaryDir(), await startServer("north"), await startServer("south")];
    const askAll = async (mode, servers) => {
      const started = await proxy({ dir, mode, mcp: { ...north.mcp, ...south.mcp } });
      const answers = [];
      for (const server of servers)
        answers.push(await (await connect(server.transport(started))).call("get-weather", { city: "Oslo" }));
      return answers;
    };
    await askAll("auto", [north, south]);
    expect(await askAll("strict", [south, north])).toEqual([
      "Sunny in Oslo, says south",
      "Sunny in Oslo, says north",
    ]);
  });

  test("variables, a tool's rules and the tool mode apply", async () => {
    const sanitize = (recording) => JSON.parse(JSON.stringify(recording).replaceAll("Sunny", "Fair"));
    const tools = { "get-weather": { key: ({ city }) => city.toLowerCase(), sanitize } };
    const { dir, pass } = await setUp({ variables: { id: "uuid" }, tools });
    await pass("auto", (client) => client.call("get-weather", { city: `Oslo ${randomUUID()}` }));
    expect(everythingIn(dir)).not.toContain("Sunny");
    const id = randomUUID();
    const answers = [];
    const ask = async (client) => answers.push(await client.call("get-weather", { city: `OSLO ${id}` }));
    await pass("strict", ask);
    await pass("strict", ask, { toolMode: "off" });
    expect(answers).toEqual([`Fair in Oslo ${id}, says here`, `Sunny in OSLO ${id}, says here`]);
  });

  test("an agent of @openai/agents replays, and its calls are tool executions in transcripts, rows and runs", async () => {
    const [dir, server] = [temporaryDir(), await startServer()];
    const model = await upstream(({ number }) =>
      number === 1 ? [calls("get_weather", { city: "Oslo" }), calls("fail")] : "Take a hat",
    );
    const runAgent = async (settings, before) => {
      const started = await proxy({ dir, mcp: server.mcp, ...settings });
      const mcpServer = server.forAgents(started);
      await mcpServer.connect();
      const early = await before?.(mcpServer);
      const modelProvider = new OpenAIProvider({ openAIClient: started.openai });
      const agent = new Agent({ name: "a", model: "m", mcpServers: [mcpServer] });
      const { finalOutput } = await new Runner({ modelProvider, tracingDisabled: true }).run(
        agent,
        "Weather?",
      );
      const rome = early ?? (await mcpServer.callTool("get-weather", { city: "Rome" }));
      await mcpServer.close();
      return { finalOutput, rome, problems: (await started.close()).problems };
    };
    const live = await runAgent({ upstream: model.url });
    expect(live).toMatchObject({ finalOutput: "Take a hat", problems: [] });
    server.remove();
    expect(await runAgent({}, (mcpServer) => mcpServer.callTool("get-weather", { city: "Rome" }))).toEqual(
      live,
    );

    expect(loadSession("default", { dir }).conversations[0].toolCalls).toMatchObject([
      { name: "get_weather", status: "ok", execution: { recording: { input: { city: "Oslo" } } } },
      { name: "fail", status: "error", error: { message: "No such city" } },
    ]);
    const exported = async (format) =>
      JSON.parse((await respool(["export", "--dir", dir, "--format", format])).stdout);
    expect(JSON.stringify((await exported("rows")).messages)).toContain("Sunny in Oslo");
    const spans = (await exported("harness")).traces.flatMap((trace) => trace.spans);
    expect(
      spans
        .filter(({ kind }) => kind === "tool")
        .map(({ name }) => name)
        .sort(),
    ).toEqual(["fail", "get-weather", "get_weather"]);
    for (const command of ["check", "rekey"]) {
      const before = everythingIn(dir);
      expect((await respool([command, "--dir", dir])).code).toBe(0);
      expect(everythingIn(dir)).toBe(before);
    }
  });
});
