import { asObject, asObjects, asString, type JsonObject } from "../core/json.js";
import { clientFor, failureOf } from "./client.js";
import { type CompletionParams, providerOf, withoutConnection } from "./provider.js";
import type { Usage } from "./rows/schema.js";
import { chatUsage } from "./rows/usage.js";

export interface Completion {
  message: JsonObject;
  finishReason?: string;
  usage?: Usage;
}

/** One chat completion, not streamed, at the model's own provider. */
export async function complete(
  params: CompletionParams,
  prompt: { messages: object[]; tools?: object[] },
  signal?: AbortSignal,
): Promise<Completion> {
  const provider = await providerOf(params);
  const { upstream, stream, stream_options, extra_body, ...parameters } = withoutConnection(params);
  const body = { ...parameters, ...asObject(extra_body), model: provider.model, ...prompt };
  const headers = params.extra_headers as Record<string, string> | undefined;
  const client = await clientFor(provider);
  const reply = await client
    .post<JsonObject | undefined>("/chat/completions", {
      body,
      headers,
      // A signal of its own, because many calls at once would put too many listeners on a shared one.
      signal: signal && AbortSignal.any([signal]),
    })
    .catch((error: unknown) => {
      throw failureOf(error, params.model, provider);
    });
  const [choice] = asObjects(reply?.choices);
  const message = asObject(choice?.message);
  if (!message) throw new Error(`${params.model}: the reply holds no message. Check the provider's URL.`);
  return { message, finishReason: asString(choice?.finish_reason), usage: chatUsage(reply?.usage) };
}
