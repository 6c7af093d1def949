// Calling a proxy. Every Vitest worker loads this, so it imports little.

import { text } from "node:stream/consumers";
import { messageOf, RespoolError } from "../core/errors.js";
import { http } from "../core/http/node-http.js";
import { asObject, asString, parseJson } from "../core/json/values.js";
import { currentScope, scopeHeaders } from "./scope.js";

// Not `fetch`: tests stub it, and loading it would slow every test file that has no use for it.
const plain = { request: http.request, agent: new http.Agent({ keepAlive: true }) };

export function send(
  url: URL,
  body?: string,
  signal?: AbortSignal,
  waiting?: "unref",
): Promise<{ status?: number; reply: string }> {
  const { request, agent } =
    url.protocol === "https:" ? { ...process.getBuiltinModule("node:https"), agent: undefined } : plain;
  const placing = scopeHeaders(url.origin, currentScope(), url.pathname);
  const headers = { "content-type": "application/json", ...Object.fromEntries(placing) };
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: body ? "POST" : "GET", headers, agent, signal }, (response) =>
      text(response).then((reply) => resolve({ status: response.statusCode, reply }), reject),
    );
    sent.on("error", (error: NodeJS.ErrnoException) => {
      // The proxy closed this idle connection while a tool or a test kept the process too busy to notice.
      if (sent.reusedSocket && error.code === "ECONNRESET") resolve(send(url, body, signal, waiting));
      else reject(error);
    });
    if (waiting) sent.on("socket", (socket) => socket.unref());
    sent.end(body);
  });
}

/**
 * Calls one of the proxy's own routes: a POST when there is a body. `proxy` is its URL without `/v1`.
 * With `unref` the wait for the reply does not keep the process alive.
 */
export async function callProxy<T>(
  proxy: string,
  route: string,
  body?: object,
  waiting?: "unref",
): Promise<T> {
  const url = new URL(`${proxy}/_respool/${route}`);
  const { status, reply } = await send(url, JSON.stringify(body), undefined, waiting).catch(
    (error: unknown) => {
      throw new RespoolError(
        "proxy_unreachable",
        `Cannot reach respool at ${url.origin}: ${messageOf(error)}. Start it, or unset RESPOOL_URL. ` +
          "If a mock blocks the network, let that address through.",
      );
    },
  );
  if (status === 200) return JSON.parse(reply);
  const error = asObject(asObject(parseJson(reply))?.error);
  const code = asString(error?.code)?.replace(/^respool_/, "") ?? "internal";
  throw new RespoolError(code, asString(error?.message) ?? reply, status);
}
