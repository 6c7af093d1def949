import type OpenAI from "openai";
import { announcedRun } from "../client/current-run.js";
import { projectConfig } from "../config/file.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { asObject, asString, type JsonObject } from "../core/json/values.js";
import { costOf } from "../core/prices.js";
import { DURATION_HEADER } from "../core/recording.js";
import type { Item } from "../core/turn.js";
import { readTurn } from "../dialects/index.js";
import { errorIn } from "../dialects/outcome.js";
import { secretsOf } from "../redaction/secrets.js";
import { type CompletionParams, type Provider, providerOf, withoutConnection } from "./provider.js";
import { refuse } from "./refusals.js";
import type { WireFormat } from "./requests.js";
import { currentEvaluation, type PaidCall, sharedInEvaluation } from "./spending.js";

export type Connection = Partial<Omit<Provider, "model">>;

/** Headers that the SDK would take from the environment, which are meant for the default provider alone. */
function withoutCustomHeaders(): Record<string, null> {
  const lines = [...(process.env.OPENAI_CUSTOM_HEADERS ?? "").matchAll(/^\s*([\w-]+)\s*:/gm)];
  return Object.fromEntries(lines.map(([, name]) => [name, null]));
}

/** Without a key the requests carry none, which is all that a replay or a local model needs. */
export async function clientFor({ baseURL, apiKey, isDefault }: Connection): Promise<OpenAI> {
  const { OpenAI } = await import("openai");
  const unwanted = isDefault ? {} : withoutCustomHeaders();
  class Client extends OpenAI {
    // The SDK drops the reason for a refusal that is not in OpenAI's shape, as when Gemini sends it in a list.
    protected override makeStatusError(status: number, body: object, ...rest: [string | undefined, Headers]) {
      const holder = asObject([body].flat()[0]);
      return super.makeStatusError(status, holder ? { error: errorIn(holder) ?? holder } : body, ...rest);
    }
  }
  return new Client({
    baseURL,
    apiKey: apiKey ?? "none",
    ...(!isDefault && { organization: null, project: null }),
    defaultHeaders: { ...unwanted, authorization: apiKey ? `Bearer ${apiKey}` : null },
  });
}

/** The model could not answer this question, where another might. */
export class ModelFailure extends Error {}

// Any other refusal, such as of a parameter or of the account, says nothing about the model.
const MODELS_OWN_FAILURES = [
  /context.(length|window|size|limit)|(prompt|input)( is)? too long|maximum (prompt|model|input|sequence) length/i,
  /input token count.* exceeds|too many (input )?tokens(?! per)|model token limit|reduce the length of the messages|inputs. tokens .* must be/i,
  /content.(filter|policy|management)|invalid_prompt|tool_use_failed|json_validate_failed|output limit/i,
];

/** A `RespoolError` when the proxy refused, as it does on a miss, and a plain error when the provider failed. */
export function failureOf(error: unknown, what: string, { apiKey, keyVariable }: Connection): Error {
  // An error inside a 200 has no status of its own.
  const { code, status = 400 } = asObject(error) ?? {};
  const remedy = `No key was sent: set ${keyVariable ? `${keyVariable} or ` : ""}apiKey.`;
  const secrets = secretsOf({});
  // Providers quote the key that they reject.
  secrets.learn([apiKey ?? ""]);
  const message = secrets.text(
    `${what}: ${messageOf(error)}${status === 401 && !apiKey ? ` ${remedy}` : ""}`,
  );
  const refusal = /^respool_(?!upstream_unreachable)(.+)/.exec(asString(code) ?? "")?.[1];
  if (refusal && Number(status) < 429) return new RespoolError(refusal, message);
  const isOwn =
    [400, 413, 422].includes(Number(status)) &&
    MODELS_OWN_FAILURES.some((words) => words.test(`${code} ${messageOf(error)}`));
  return isOwn ? new ModelFailure(message) : new Error(message);
}

export interface ModelReply extends PaidCall {
  output: Item[];
  finishReason?: string;
  /** It was stopped by a token limit or a filter. */
  isCut: boolean;
  /** For a replay, that of the recorded call. */
  durationMs: number;
}

/** One call, not streamed, at the model's own provider. */
export async function callModel(
  format: WireFormat,
  params: CompletionParams,
  { history, tools = [] }: { history: object[]; tools?: Record<string, unknown>[] },
  signal = currentEvaluation()?.signal,
): Promise<ModelReply> {
  const provider = await providerOf(params).catch(refuse);
  // Making a client takes a tenth as long as replaying a call.
  const client = await sharedInEvaluation(`client ${JSON.stringify(provider)}`, () => clientFor(provider));
  const { upstream, label, instructions, stream, stream_options, extra_body, ...sent } =
    withoutConnection(params);
  const body = {
    ...format.body({ ...sent, model: provider.model }, history, tools),
    ...asObject(extra_body),
  };
  const spending = currentEvaluation()?.spending;
  const prices = spending?.prices ?? (await projectConfig()).prices;
  const given: Record<string, unknown> = body;
  const limit = given.max_completion_tokens ?? given.max_tokens ?? given.max_output_tokens;
  const settle = await spending?.budget
    ?.admit({
      model: provider.model,
      upstream: provider.upstream,
      prices,
      body,
      maxOutputTokens: typeof limit === "number" ? limit : undefined,
      mayReplay: announcedRun() !== undefined,
    })
    .catch(refuse);

  const startedAt = performance.now();
  const ask = async () => {
    const response = await client
      .post(format.path, {
        body,
        headers: params.extra_headers as Record<string, string> | undefined,
        // A signal of its own, because many calls at once would put too many listeners on a shared one.
        signal: signal && AbortSignal.any([signal]),
      })
      .asResponse()
      .catch((error: unknown) => {
        throw failureOf(error, params.model, provider);
      });
    return { response, text: await response.text() };
  };
  const { response, text } = await ask().catch((error: unknown) => {
    settle?.();
    throw error;
  });
  const durationMs = Number(
    response.headers.get(DURATION_HEADER) ?? Math.round(performance.now() - startedAt),
  );

  const { turn, output, setup } = readTurn({
    request: { method: "POST", path: `/v1${format.path}`, body: { model: provider.model } as JsonObject },
    response: { status: response.status, headers: {}, body: [text] },
  });
  const { usage, finishReason, error } = turn;
  const cost = costOf(
    { ...turn, askedModel: provider.model, upstream: provider.upstream, at: setup.createdAt },
    prices,
  );
  const isLive = !/^(replayed|derived|stubbed)$/.test(response.headers.get("x-respool") ?? "");
  const isPaid = Boolean(usage?.totalTokens) || !error;
  if (isPaid) currentEvaluation()?.paid.add({ usage, cost });
  settle?.(
    isPaid
      ? { costUsd: cost?.totalUsd, model: turn.model, outputLength: text.length, isReplay: !isLive }
      : undefined,
  );

  const isCut = turn.status === "incomplete";
  if (error)
    throw failureOf(Object.assign(new Error(error.message), { code: error.code }), params.model, provider);
  if (output.length === 0 && !isCut)
    throw new Error(`${params.model}: the reply holds no message. Check the provider's URL.`);
  return { output, finishReason, isCut, usage: usage?.totalTokens ? usage : undefined, cost, durationMs };
}
