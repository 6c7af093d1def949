// A server made with the official SDK. Run as a program it speaks stdio, and notes each start and call in a log.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const says = (text) => ({ content: [{ type: "text", text }] });

export function weatherServer({ place = "here", note = () => {}, die, credentials }) {
  const server = new McpServer({ name: "weather", version: "1" }, { capabilities: { logging: {} } });
  const tool = (name, inputSchema, run) =>
    server.registerTool(name, { inputSchema, annotations: { readOnlyHint: true } }, (args, extra) => {
      note(name);
      return run(args, extra);
    });
  tool("get-weather", { city: z.string() }, ({ city }) => says(`Sunny in ${city}, says ${place}`));
  tool("roll", {}, () => says(randomUUID()));
  tool("fail", {}, () => Promise.reject(new Error("No such city")));
  tool("die", {}, () => new Promise(() => die()));
  tool(
    "hang",
    {},
    (_, { signal }) => new Promise(() => signal.addEventListener("abort", () => note("cancelled"))),
  );
  tool("whoami", {}, async (_, extra) => {
    const text = `You are ${credentials(extra)}`;
    await extra.sendNotification({ method: "notifications/message", params: { level: "info", data: text } });
    return says(text);
  });
  tool("slow", {}, async (_, { _meta: { progressToken } = {}, sendNotification }) => {
    for (const progress of progressToken === undefined ? [] : [1, 2, 3])
      await sendNotification({
        method: "notifications/progress",
        params: { progressToken, progress, total: 3 },
      });
    return says("Done");
  });
  server.registerResource("notes", "notes://today", {}, (uri) => ({
    contents: [{ uri: uri.href, text: "Rain" }],
  }));
  return server;
}

if (process.argv[1] === import.meta.filename) {
  const note = (line) => appendFileSync("server.log", `${line}\n`);
  note("start");
  await weatherServer({
    place: process.env.PLACE ?? process.argv[2],
    note,
    die: () => process.exit(3),
    credentials: () => [process.env.WEATHER_TOKEN, ...process.argv.slice(3)].join(" "),
  }).connect(new StdioServerTransport());
}
