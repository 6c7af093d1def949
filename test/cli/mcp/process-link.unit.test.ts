import { expect, test } from "vitest";
import { ProcessLink } from "../../../src/cli/mcp/process-link.ts";
import { plainHandshake } from "../../../src/dialects/mcp/messages.ts";

/** Sends a request to a server that never answers it, and gives the error that the request ends with. */
function lossOf(server, afterSending = () => {}) {
  return new Promise((lost) => {
    const link = new ProcessLink([process.execPath, "-e", server], {}, { message() {}, lost }, () => {});
    link.send(plainHandshake()).then(() => afterSending(link));
  });
}

test("a client that stops the server in mid-call is not told to check the server's command", async () => {
  const { message } = await lossOf("process.stdin.resume()", (link) => link.kill());
  expect(message).toContain("The MCP client stopped the server before it had answered");
});

test("a server that exits in mid-call is blamed for it", async () => {
  const { message } = await lossOf("process.stdin.once('data', () => process.exit(3))");
  expect(message).toMatch(/exited with code 3.*Check the command/);
});
