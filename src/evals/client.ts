import type OpenAI from "openai";
import { messageOf, RespoolError } from "../core/errors.js";
import { asObject, asString } from "../core/json.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { Secrets } from "../redaction/secrets.js";
import type { Provider } from "./provider.js";

export type Connection = Partial<Omit<Provider, "model">>;

/** Headers that the SDK would take from the environment, which are meant for the default provider alone. */
const withoutCustomHeaders = (): Record<string, null> =>
  Object.fromEntries(
    [...(process.env.OPENAI_CUSTOM_HEADERS ?? "").matchAll(/^\s*([\w-]+)\s*:/gm)].map(([, name]) => [
      name,
      null,
    ]),
  );

/** Without a key the requests carry none, which is all that a replay or a local model needs. */
export async function clientFor({ baseURL, apiKey, isDefault }: Connection): Promise<OpenAI> {
  const { OpenAI } = await import("openai");
  const unwanted = isDefault ? {} : withoutCustomHeaders();
  return new OpenAI({
    baseURL,
    apiKey: apiKey ?? "none",
    ...(!isDefault && { organization: null, project: null }),
    defaultHeaders: { ...unwanted, authorization: apiKey ? `Bearer ${apiKey}` : null },
  });
}

/** A `RespoolError` when the proxy refused, as it does on a miss, and a plain error when the provider failed. */
export function failureOf(error: unknown, what: string, { apiKey, keyVariable }: Connection): Error {
  const { code, status } = asObject(error) ?? {};
  const remedy = `No key was sent: set ${keyVariable ? `${keyVariable} or ` : ""}apiKey.`;
  const secrets = new Secrets({}, environmentSecrets(process.env));
  // Providers quote the key that they reject.
  secrets.learn([apiKey ?? ""]);
  const message = secrets.text(
    `${what}: ${messageOf(error)}${status === 401 && !apiKey ? ` ${remedy}` : ""}`,
  );
  const refusal = /^respool_(?!upstream_unreachable)(.+)/.exec(asString(code) ?? "")?.[1];
  return refusal && Number(status) < 429 ? new RespoolError(refusal, message) : new Error(message);
}
