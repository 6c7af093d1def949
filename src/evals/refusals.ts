// A scorer or a processor may catch a miss and return a fallback, or its SDK may wrap the error beyond recognition.
// Such a sample says nothing about the model, so respool watches for its own refusals.

import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { IncomingMessage } from "node:http";
import { currentHost, withHost } from "../client/host.js";
import { processWide } from "../client/scope.js";
import { RespoolError } from "../core/errors.js";

const refusals = processWide("refusals", () => new AsyncLocalStorage<unknown[]>());

const REFUSED =
  "respool refused one of its calls, as it does on a miss or past maxCostUsd, and your code caught the error. The proxy's report has the reason.";

/** Whether a reply is the proxy's refusal, which no retry would change. `headers` alternates names and values. */
const isRefusal = (status: number, headers: unknown[]): boolean =>
  status >= 400 &&
  status < 429 &&
  headers.some((name, at) => `${name}` === "x-respool" && `${headers[at + 1]}` === "miss");

function watchReplies(): true {
  // A reply arrives in the async context of its connection, so the caller is noted as the request starts.
  const callers = new WeakMap<object, unknown[] | undefined>();
  for (const channel of ["undici:request:create", "http.client.request.start"])
    subscribe(channel, (message) =>
      callers.set((message as { request: object }).request, refusals.getStore()),
    );
  for (const channel of ["undici:request:headers", "http.client.response.finish"])
    subscribe(channel, (message) => {
      const { request, response } = message as { request: object; response: Partial<IncomingMessage> };
      const { statusCode = 0, rawHeaders = response.headers } = response;
      if (Array.isArray(rawHeaders) && isRefusal(statusCode, rawHeaders))
        callers.get(request)?.push(new RespoolError("miss", REFUSED));
    });
  return true;
}

/** Notes and throws again a refusal that is made in this process, with no reply to show it. */
export function refuse(error: unknown): never {
  refusals.getStore()?.push(error);
  throw error;
}

/** A miss, a wrong setup or a failed `expect`, as opposed to a model or a provider that did badly. */
export function failsTheTest(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  // The code is what a user's own OpenAI client makes of the proxy's refusal.
  const isRefused = "code" in error && /^respool_(miss|over_budget)$/.test(`${error.code}`);
  return isRefused || error.name === "RespoolError" || error.name === "AssertionError";
}

/** Runs `fn`, and rejects if respool refused one of its calls to a model or a tool, whatever `fn` made of that. */
export async function failingIfRefused<T>(fn: () => T): Promise<Awaited<T>> {
  processWide("watchesRefusals", watchReplies);
  const refused: unknown[] = [];
  const outer = currentHost();
  const onFailure = (error: unknown): void => {
    refused.push(error);
    outer.onFailure?.(error);
  };
  try {
    const result = await refusals.run(refused, () => withHost({ onFailure }, fn));
    if (refused.length === 0) return result;
  } catch (error) {
    // An error that is plainly respool's has the whole reason, which a reply's headers lack.
    if (refused.length === 0 || failsTheTest(error)) throw error;
  }
  throw refused[0];
}
