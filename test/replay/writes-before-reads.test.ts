import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, test } from "vitest";
import { z } from "zod";
import { PYTHON, pytestProject, runPytest } from "../python/support.ts";
import { plainHost } from "../support/intercept.ts";
import { connect, listening, overHttp } from "../support/mcp/mcp.ts";
import { proxy, temporaryDir } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

/** A host that keeps one value. */
function keepingHost() {
  let value = "none";
  return plainHost(({ method, body, response }) => {
    if (method === "PUT") value = body.value;
    sendJson(response, value);
  });
}

test("an MCP read_file never gets the content of another write_file, of a later one, or of none", async () => {
  let text = "empty";
  const { url } = await listening(async (request, response) => {
    const server = new McpServer({ name: "files", version: "1" });
    server.registerTool("write_file", { inputSchema: { content: z.string() } }, ({ content }) => {
      text = content;
      return { content: [{ type: "text", text: "ok" }] };
    });
    server.registerTool("read_file", {}, () => ({ content: [{ type: "text", text }] }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  const dir = temporaryDir();
  const pass = async (mode, content) => {
    const { call } = await connect(overHttp(await proxy({ dir, mode, mcp: { files: url } }), "files"));
    if (content) await call("write_file", { content });
    return call("read_file");
  };
  expect([await pass("auto", "A"), await pass("auto", "B")]).toEqual(["A", "B"]);
  expect([await pass("strict", "A"), await pass("strict", "B")]).toEqual(["A", "B"]);
  await expect(pass("strict")).rejects.toThrow("after other writes");
});

test("a changed write in beforeAll makes its tests read again, and each test still replays alone", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const host = await keepingHost();
  const source = `
    const url = "${host.origin}/value";
    const put = (value) =>
      fetch(url, { method: "PUT", headers: { "content-type": "application/json" }, body: JSON.stringify({ value }) });
    const read = async () => (await fetch(url)).json();
    beforeAll(async () => void (await put(process.env.SEED)));
    describe("outer", () => {
      describe("inner", () => test("reads", async () => expect(await read()).toBe(process.env.SEED)));
    });
    test("writes", () => put("own"));
    test("last", read);`;
  const dir = vitestProject({ "a.test.js": source }, {}, { intercept: [host.host] });
  for (const SEED of ["A", "B"])
    expect((await runVitest(dir, { upstream: host, env: { SEED } })).output).toContain("3 passed");
  const alone = await runVitest(dir, { args: ["-t", "last"], env: { SEED: "B" } });
  expect(alone.output).toContain("1 passed | 2 skipped");
});

test.skipIf(!PYTHON)(
  "a changed write in a wider fixture makes its tests read again, and each test still replays alone",
  { timeout: SEVERAL_RUNS_MS },
  async () => {
    const host = await keepingHost();
    const dir = pytestProject({
      "respool.config.mjs": `export default { intercept: ["${host.host}"] };`,
      "test_a.py": `
import json, os, pytest, urllib.request as http
URL = "${host.origin}/value"

def put(value):
    http.urlopen(http.Request(URL, json.dumps({"value": value}).encode(), {"content-type": "application/json"}, method="PUT"))

@pytest.fixture(scope="module")
def seed(): put(os.environ["SEED"])

@pytest.fixture(scope="module")
def read(seed): return json.load(http.urlopen(URL))

def test_seeded(seed): assert json.load(http.urlopen(URL)) == os.environ["SEED"]
def test_through_fixture(read): assert read == os.environ["SEED"]
def test_unseeded(): http.urlopen(URL)
`,
    });
    for (const SEED of ["A", "B"])
      expect((await runPytest(dir, { upstream: host, env: { SEED } })).output).toContain("3 passed");
    const alone = await runPytest(dir, { args: ["-k", "unseeded"], env: { SEED: "B" } });
    expect(alone.output).toContain("1 passed");
  },
);
