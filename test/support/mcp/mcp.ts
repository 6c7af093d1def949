import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { onTestFinished } from "vitest";
import { CLI } from "../cli.ts";
import { project } from "../setting.ts";
import { weatherServer } from "./mcp-server.js";

export const SERVER_SOURCE = readFileSync(join(import.meta.dirname, "mcp-server.js"), "utf8");

export const textOf = ({ content }) => content[0].text;

export async function connect(transport, capabilities = {}) {
  const client = new Client({ name: "test", version: randomUUID() }, { capabilities });
  onTestFinished(() => client.close());
  await client.connect(transport);
  const call = async (name, args, options) =>
    textOf(await client.callTool({ name, arguments: args ?? {} }, undefined, options));
  return Object.assign(client, { call });
}

export async function listening(onRequest) {
  const server = createServer(onRequest);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, close };
}

/** The SDK's server over HTTP, with sessions. `intercept` may answer a request in its place. */
export async function httpServer({ place, intercept, make = weatherServer, ...options } = {}) {
  const [sessions, log] = [new Map(), []];
  const { url, close } = await listening(async (request, response) => {
    if (intercept?.(request, response)) return;
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => {
          log.push("start");
          sessions.set(id, transport);
        },
        onsessionclosed: (id) => sessions.delete(id),
        ...options,
      });
      await make({
        place,
        note: (line) => log.push(line),
        die: close,
        credentials: ({ requestInfo: { headers } }) => `${headers.authorization} ${headers["x-api-key"]}`,
      }).connect(transport);
    }
    await transport.handleRequest(request, response);
  });
  return { url, close, log, sessions };
}

export const rootOf = ({ url }) => url.replace(/\/v1$/, "");

export const overHttp = (proxy, name = "weather", headers = {}) =>
  new StreamableHTTPClientTransport(new URL(`${rootOf(proxy)}/mcp/${name}`), { requestInit: { headers } });

/** A project that holds the server as `server.js`. */
export function stdioProject(files) {
  const cwd = project({ "server.js": SERVER_SOURCE, ...files });
  const logFile = join(cwd, "server.log");
  return {
    cwd,
    log: () => (existsSync(logFile) ? readFileSync(logFile, "utf8").trim().split("\n") : []),
    remove: () => rmSync(join(cwd, "server.js")),
  };
}

export const wrapped = (cwd, { flags = [], args = [], env } = {}) => ({
  command: process.execPath,
  args: [CLI, "mcp", ...flags, "--", process.execPath, "server.js", ...args],
  cwd,
  // Without it, the wrapper would take the mode from the CI that runs this suite.
  env: { CI: "false", ...env },
});

export const overStdio = (cwd, options) =>
  new StdioClientTransport({ ...wrapped(cwd, options), stderr: "ignore" });
