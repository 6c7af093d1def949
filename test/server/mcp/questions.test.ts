// A server's requests to its client, with the official SDKs on both sides.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { getRequestListener } from "@hono/node-server";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadSession } from "../../../src/index.ts";
import { newerServers, olderServer } from "../../support/mcp/asking-server.js";
import { httpServer, listening, rootOf, stdioProject, textOf, wrapped } from "../../support/mcp/mcp.ts";
import { everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";

vi.setConfig({ testTimeout: 60_000 });

const SOURCE = readFileSync(join(import.meta.dirname, "../../support/mcp/asking-server.js"), "utf8");

async function overHttp(generation) {
  const log = [];
  const note = (line) => log.push(line);
  let handler: ReturnType<typeof createMcpHandler>;
  const serveNewer = getRequestListener((request) => handler.fetch(request), {
    overrideGlobalObjects: false,
  });
  const { url } = await (generation === "newer"
    ? listening(serveNewer)
    : httpServer({ make: () => olderServer(note) }));
  async function transport(started) {
    handler = createMcpHandler(await newerServers(note));
    return new StreamableHTTPClientTransport(new URL(`${rootOf(started)}/mcp/desk`));
  }
  return { mcp: { desk: url }, log: () => log, transport };
}

function overStdio(generation) {
  const { cwd, log } = stdioProject({ "server.js": SOURCE });
  const transport = (started) =>
    new StdioClientTransport({
      ...wrapped(cwd, {
        flags: ["--name", "desk"],
        args: [generation],
        env: { RESPOOL_URL: rootOf(started) },
      }),
      stderr: "ignore",
    });
  return { log, transport };
}

const typed = (text) => ({ action: "accept", content: { text } });

async function setUp(serve, generation) {
  const [dir, server] = [temporaryDir(), await serve(generation)];
  /** `answers` has the answer to each question that begins with its key. */
  async function pass(mode, use, { answers = {}, roots, sample, ...settings } = {}) {
    const started = await proxy({ dir, mode, mcp: server.mcp, ...settings });
    const capabilities = { elicitation: { form: {} }, sampling: {}, ...(roots && { roots: {} }) };
    const versionNegotiation = { mode: generation === "newer" ? "auto" : "legacy" };
    const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation });
    onTestFinished(() => client.close());
    const asked = [];
    client.setRequestHandler("elicitation/create", async ({ params: { message } }) => {
      asked.push(message);
      const answer = answers[/\w+/.exec(message)[0]] ?? "any";
      return typeof answer === "string" ? typed(answer) : answer();
    });
    client.setRequestHandler("sampling/createMessage", async ({ params }) => ({
      role: "assistant",
      model: "m",
      content: { type: "text", text: await sample(started.openai, params.messages[0].content.text) },
    }));
    if (roots) client.setRequestHandler("roots/list", () => ({ roots }));
    const before = server.log().length;
    await client.connect(await server.transport(started));
    const call = (name, topic) =>
      client.callTool({ name, arguments: { topic } }).then(textOf, ({ message }) => message);
    const result = await use(call, client);
    await client.close();
    const { problems } = await started.close();
    return { result, asked, ran: server.log().slice(before), misses: problems.length };
  }
  return { dir, pass };
}

const MISS = { result: expect.stringContaining("No recording matches"), ran: [] };

describe.each([
  ["HTTP", overHttp],
  ["stdio", overStdio],
])("over %s", (_, serve) => {
  test.each([
    ["older", ["Where?", "When in Oslo?", "Who?"], ",any"],
    ["newer", ["Where?", "When?"], ""],
  ])(
    "%s: another answer misses, goes live, and is kept beside the first",
    async (generation, asked, rest) => {
      const { pass } = await setUp(serve, generation);
      const book = (mode, When) => pass(mode, (call) => call("book"), { answers: { Where: "Oslo", When } });
      expect(await book("auto", "May")).toMatchObject({ result: `Oslo,May${rest}`, asked, misses: 0 });
      expect(await book("strict", "June")).toMatchObject(MISS);
      expect(await book("auto", "June")).toMatchObject({ result: `Oslo,June${rest}`, asked, misses: 0 });
      for (const month of ["May", "June"])
        expect(await book("strict", month)).toEqual({
          result: `Oslo,${month}${rest}`,
          asked,
          ran: [],
          misses: 0,
        });
    },
  );

  test("parallel calls each keep their own answer, and the client is asked once for each", async () => {
    const { pass } = await setUp(serve, "older");
    const later = (text, ms) => () => sleep(ms).then(() => typed(text));
    const both = (mode, tea, waits) =>
      pass(mode, (call) => Promise.all([call("ask", "Tea"), call("ask", "Milk")]), {
        answers: { Tea: later(tea, waits[0]), Milk: later("no", waits[1]) },
      });
    const expected = (tea) => ({ result: [`Tea: ${tea}`, "Milk: no"], asked: ["Tea?", "Milk?"], misses: 0 });
    expect(await both("auto", "yes", [100, 200])).toMatchObject(expected("yes"));
    expect(await both("strict", "yes", [50, 0])).toMatchObject({ ...expected("yes"), ran: [] });
    expect((await both("strict", "never", [0, 0])).result[0]).toContain("No recording matches");
    expect(await both("auto", "never", [0, 0])).toMatchObject(expected("never"));
    expect(await both("strict", "never", [0, 50])).toMatchObject({ ...expected("never"), ran: [] });
  });

  test("roots that the server asks for at its start count in later calls", async () => {
    const { pass } = await setUp(serve, "older");
    const search = (mode, name, topics = ["a"]) =>
      pass(
        mode,
        async (call, client) => {
          await client.listTools();
          await sleep(400);
          const results = [];
          for (const topic of topics) results.push(await call("roots", topic));
          return results.join();
        },
        { roots: [{ name, uri: pathToFileURL(join("/data", name)).href }] },
      ).catch(({ message }) => ({ result: message, ran: [] }));
    expect((await search("auto", "docs")).result).toBe("a in docs");
    expect(await search("strict", "src")).toMatchObject(MISS);
    expect((await search("auto", "src")).result).toBe("a in src");
    expect((await search("auto", "docs", ["a", "b"])).result).toBe("a in docs,b in docs");
    expect(await search("strict", "docs", ["a", "b"])).toMatchObject({
      result: "a in docs,b in docs",
      ran: [],
    });
  });

  test("a subscription replays what the server agreed to", async () => {
    const { pass } = await setUp(serve, "newer");
    const listen = async (_call, client) =>
      (await client.listen({ toolsListChanged: true, promptsListChanged: true })).honoredFilter;
    for (const mode of ["auto", "strict"])
      expect(await pass(mode, listen)).toEqual({
        result: { toolsListChanged: true },
        asked: [],
        ran: [],
        misses: 0,
      });
  });
});

test("a declined answer and a failed one each replay", async () => {
  const { pass } = await setUp(overHttp, "older");
  const declines = () => ({ action: "decline" });
  const fails = () => Promise.reject(new Error("Nobody is there"));
  for (const mode of ["auto", "strict"]) {
    const ask = async (Tea) => (await pass(mode, (call) => call("ask", "Tea"), { answers: { Tea } })).result;
    expect([await ask(declines), await ask(fails)]).toEqual([
      "Tea: decline",
      expect.stringContaining("Nobody is there"),
    ]);
  }
});

test("an answer counts in the reads that follow its call", async () => {
  const { dir, pass } = await setUp(overHttp, "older");
  const book = async (mode, Where) =>
    (await pass(mode, (call) => call("book").then(() => call("booked")), { answers: { Where } })).result;
  for (const mode of ["auto", "strict"])
    expect([await book(mode, "Oslo"), await book(mode, "Rome")]).toEqual(["Oslo,any,any", "Rome,any,any"]);

  // Release 0.2 must refuse just the files that it would take for results.
  const stored = recordingsIn(dir).map((file) => JSON.parse(readFileSync(join(dir, file), "utf8")));
  expect(stored.filter(({ respool }) => respool === 3)).toEqual(stored.filter(({ output }) => !output));
  expect(loadSession("default", { dir }).entries).toHaveLength(stored.length);
});

test.each(["older", "newer"])("%s: a password that the user types reaches no file", async (generation) => {
  const { dir, pass } = await setUp(overHttp, generation);
  const password = "Tr0ub4dor-horse-77";
  const answers = { When: () => ({ action: "accept", content: { password } }) };
  for (const mode of ["auto", "strict"])
    expect((await pass(mode, (call) => call("book"), { answers })).result).toContain(password);
  expect(everythingIn(dir)).not.toContain(password);
});

test.each(["older", "newer"])(
  "%s: sanitize sees the user's answers, and they still replay",
  async (generation) => {
    const { dir, pass } = await setUp(overHttp, generation);
    const sanitize = (recording) =>
      JSON.parse(JSON.stringify(recording).replaceAll("ann@corp.test", "someone"));
    for (const mode of ["auto", "strict"]) {
      const passed = await pass(mode, (call) => call("book"), {
        answers: { When: "ann@corp.test" },
        sanitize,
      });
      expect(passed.misses).toBe(0);
    }
    expect(everythingIn(dir)).not.toContain("ann@corp.test");
  },
);

test("a password that is a plain word is hidden in the user's answer", async () => {
  const { dir, pass } = await setUp(overHttp, "older");
  const answers = { When: () => ({ action: "accept", content: { text: "May", password: "sunshine" } }) };
  for (const mode of ["auto", "strict"])
    expect(await pass(mode, (call) => call("book"), { answers })).toMatchObject({ misses: 0 });
  expect(everythingIn(dir)).toContain('"password": "[redacted]"');
});

test("a sampling handler may call a model through the proxy", async () => {
  const [{ pass }, model] = [await setUp(overHttp, "older"), await upstream()];
  const sample = async (openai, input) => (await openai.responses.create({ model: "m", input })).output_text;
  for (const mode of ["auto", "strict"]) {
    const passed = await pass(mode, (call) => call("sample"), { sample, upstream: model.url });
    expect(passed).toMatchObject({ result: "Answer 1", misses: 0 });
  }
  expect(model.requests).toHaveLength(1);
});

test("a client that leaves without answering leaves no recording of the call", async () => {
  const { dir, pass } = await setUp(overHttp, "older");
  const leave = (call) => Promise.race([call("ask", "Tea"), sleep(300)]);
  await pass("auto", leave, { answers: { Tea: () => new Promise(() => {}) } });
  expect(recordingsIn(dir).filter((file) => file.includes("ask"))).toEqual([]);
});
