import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { chunkFramesFor, completionFor, eventsFor, frameOf, responseFor, says } from "./replies.ts";

export function sendJson(response, value, status = 200, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(value, null, 2));
}

export const sendError = (response, status, message = `Scripted ${status}.`) =>
  sendJson(response, { error: { message, type: "scripted", param: null, code: null } }, status);

export const openStream = (response) =>
  response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });

export function sendFrames(response, frames) {
  openStream(response);
  for (const frame of frames) response.write(frame);
  response.end();
}

/** Answers a Responses or chat request with text or output items, streamed if it asks for that. */
export function sendAnswer({ path, body, response }, answer) {
  const output = [answer].flat().map((item) => (typeof item === "string" ? says(item) : item));
  if (path.endsWith("/chat/completions")) {
    const completion = completionFor(body, output);
    return body.stream ? sendFrames(response, chunkFramesFor(completion)) : sendJson(response, completion);
  }
  const created = responseFor(body, output);
  return body.stream ? sendFrames(response, eventsFor(created).map(frameOf)) : sendJson(response, created);
}

function parsed(bytes) {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return {};
  }
}

/**
 * A scripted OpenAI on loopback. `script` gets `{method, path, url, headers, body, bytes, number, response}`
 * and returns text or output items (see replies.ts), or writes to `response` itself.
 */
export async function startUpstream(script = ({ number }) => `Answer ${number}`) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const bytes = await buffer(request).catch(() => Buffer.alloc(0));
    const { method, url, headers } = request;
    const call = { method, url, path: url.split("?")[0], headers, bytes, body: parsed(bytes), response };
    call.number = requests.push(call);
    const answer = await script(call);
    if (answer !== undefined && !response.headersSent && !response.destroyed) sendAnswer(call, answer);
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    server,
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
