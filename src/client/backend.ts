import { messageOf, RespoolError } from "../core/errors.js";
import { asObject, asString, parseJson } from "../core/json.js";
import type { ToolCall, ToolDecision, ToolEnd } from "../pipeline/tool-messages.js";

/** Where a wrapped tool's executions are looked up and stored. */
export interface ToolBackend {
  begin(call: ToolCall): Promise<ToolDecision>;
  end(end: ToolEnd): Promise<{ file?: string }>;
}

/** Taken at import, because a test may stub `fetch` for the very tool that is being replayed. */
export const ownFetch = globalThis.fetch;

/** Calls one of the proxy's own routes. `base` is its URL without `/v1`. */
export async function callProxy<T>(base: string, route: string, body?: object): Promise<T> {
  const init = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const reply = await ownFetch(`${base}/_respool/${route}`, init).catch((error: unknown) => {
    const cause = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    throw new RespoolError(
      "proxy_unreachable",
      `Cannot reach respool at ${new URL(base).origin}: ${cause}. Start it, or unset RESPOOL_URL.`,
    );
  });
  const text = await reply.text();
  if (reply.ok) return JSON.parse(text);
  const error = asObject(asObject(parseJson(text))?.error);
  throw new RespoolError(
    asString(error?.code)?.replace(/^respool_/, "") ?? "internal",
    asString(error?.message) ?? text,
    reply.status,
  );
}

export const proxyBackend = (base: string): ToolBackend => ({
  begin: (call) => callProxy(base, "tools/begin", call),
  end: (end) => callProxy(base, "tools/end", end),
});
