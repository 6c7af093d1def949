// The kinds of call that the fault runs make, each with its proxy, its upstream and its client.
import { once } from "node:events";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { CLI } from "../../support/cli.ts";
import { startIntercepting } from "../../support/intercepting-server.ts";
import { startProbed } from "../../support/memory/probed-server.ts";
import { temporaryDir, writeFiles } from "../../support/setting.ts";
import { sendAnswer, sendFrames, sendJson } from "../../support/upstream.ts";
import { sendMessage } from "../../support/upstreams/providers.ts";

const sendPlainOrStreamed = ({ response }, value, stream) =>
  stream ? sendFrames(response, [`data: ${JSON.stringify(value)}\n\n`]) : sendJson(response, value);

/** `lastEvent` is what tells a client that it has all of a stream. */
export const PROTOCOLS = [
  {
    name: "OpenAI",
    path: "/v1/responses",
    bodyOf: (input, stream) => ({ input, stream }),
    answer: sendAnswer,
    lastEvent: /"type":"response.completed".*\n\n$/,
  },
  {
    name: "Anthropic",
    path: "/u/anthropic/v1/messages",
    configFor: ({ url }) => ({ upstreams: { anthropic: url } }),
    bodyOf: (content, stream) => ({ messages: [{ role: "user", content }], stream }),
    answer: (call, text) => sendMessage(call, [{ type: "text", text }]),
    lastEvent: /"type":"message_stop".*\n\n$/,
  },
  {
    name: "MCP",
    path: "/mcp/orders",
    configFor: ({ url }) => ({ mcp: { orders: url } }),
    bodyOf: (input, stream) => ({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "look_up", arguments: { input, stream } },
    }),
    answer(call, text) {
      const { id, method, params } = call.body;
      const tools = [{ name: "look_up", annotations: { readOnlyHint: true } }];
      if (method === "tools/list") return sendJson(call.response, { jsonrpc: "2.0", id, result: { tools } });
      const result = { content: [{ type: "text", text }] };
      sendPlainOrStreamed(call, { jsonrpc: "2.0", id, result }, params.arguments.stream);
    },
    lastEvent: /"result".*\n\n$/,
  },
  {
    name: "an intercepted host",
    path: "/search",
    isIntercepted: true,
    bodyOf: (input, stream) => ({ input, stream }),
    answer: (call, text) => sendJson(call.response, { text }),
  },
];

/** A `respool serve` in a process of its own. Its `ask` resolves when the reply begins. */
export async function startServing({ path, configFor, bodyOf, isIntercepted }, live, flags) {
  const scratch = temporaryDir();
  const args = ["--expose-gc", CLI, "serve", "--upstream", live.url, ...flags];
  if (configFor) {
    writeFiles(scratch, { "config.mjs": `export default ${JSON.stringify(configFor(live))}` });
    args.push("--config", join(scratch, "config.mjs"));
  }
  // A killed proxy leaves its certificates behind.
  const server = isIntercepted
    ? await startIntercepting(args, new URL(live.url), { TMPDIR: scratch })
    : { ...(await startProbed(args)), agent: new Agent({ keepAlive: true }) };
  onTestFinished(server.kill);
  const url = new URL(path, isIntercepted ? live.url : server.url);
  const options = { method: "POST", agent: server.agent, headers: { "content-type": "application/json" } };
  async function ask(input, stream) {
    // A reset can also come after the reply has begun, and the reply reports that.
    const outgoing = request(url, options).on("error", () => {});
    return (await once(outgoing.end(JSON.stringify(bodyOf(input, stream))), "response"))[0];
  }
  return { ...server, ask };
}
