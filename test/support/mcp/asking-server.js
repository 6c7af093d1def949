// Servers that ask their client, one for each generation of the protocol. Run as a program, the file speaks stdio.
import { randomBytes } from "node:crypto";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const says = (text) => ({ content: [{ type: "text", text }] });

const form = (message) => ({
  message,
  requestedSchema: { type: "object", properties: { text: { type: "string" }, password: { type: "string" } } },
});

const shown = ({ action, content }) => (content ? Object.values(content).join(" ") : action);

export function olderServer(note) {
  const mcp = new McpServer({ name: "desk", version: "1" });
  const { server } = mcp;
  let [roots, booked] = ["no roots", "nothing"];
  const elicit = async (message) => shown(await server.elicitInput(form(message)));
  const tool = (name, readOnlyHint, run) =>
    mcp.registerTool(
      name,
      { inputSchema: { topic: z.string().optional() }, annotations: { readOnlyHint } },
      async ({ topic }) => {
        note(name);
        return says(await run(topic));
      },
    );
  server.oninitialized = async () => {
    if (!server.getClientCapabilities().roots) return;
    // Over HTTP, the SDK drops a request that comes before the client has opened its standing stream.
    await sleep(50);
    roots = (await server.listRoots()).roots.map(({ name }) => name).join();
  };
  tool("ask", true, async (topic) => `${topic}: ${await elicit(`${topic}?`)}`);
  tool("book", false, async () => {
    const city = await elicit("Where?");
    await server.ping();
    booked = [city, ...(await Promise.all([elicit(`When in ${city}?`), elicit("Who?")]))].join();
    return booked;
  });
  tool("booked", true, () => booked);
  tool("roots", true, (topic) => `${topic} in ${roots}`);
  tool("sample", true, async () => {
    const messages = [{ role: "user", content: { type: "text", text: "A colour?" } }];
    return (await server.createMessage({ messages, maxTokens: 9 })).content.text;
  });
  return mcp;
}

/** Each call of this stands for a process, which signs its states with a key of its own. */
export async function newerServers(note) {
  const sdk = await import("@modelcontextprotocol/server");
  const { mint, verify } = sdk.createRequestStateCodec({ key: randomBytes(32) });
  return () => {
    const mcp = new sdk.McpServer({ name: "desk", version: "2" }, { requestState: { verify } });
    mcp.registerTool("book", {}, async ({ mcpReq }) => {
      note("book");
      const { city, when } = mcpReq.inputResponses ?? {};
      if (when) return says(`${mcpReq.requestState().city},${shown(when)}`);
      const inputRequests = {
        [city ? "when" : "city"]: sdk.inputRequired.elicit(form(city ? "When?" : "Where?")),
      };
      return sdk.inputRequired({ inputRequests, requestState: await mint({ city: city && shown(city) }) });
    });
    return mcp;
  };
}

if (process.argv[1] === import.meta.filename) {
  const note = (line) => appendFileSync("server.log", `${line}\n`);
  if (process.argv[2] === "newer")
    (await import("@modelcontextprotocol/server/stdio")).serveStdio(await newerServers(note));
  else await olderServer(note).connect(new StdioServerTransport());
}
