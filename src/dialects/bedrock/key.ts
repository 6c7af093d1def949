import { unescape as decoded } from "node:querystring";
import type { RecordedRequest } from "../../core/http/exchange.js";
import { decodeText } from "../../core/http/request.js";
import { parsePath, updateAt, withoutPaths } from "../../core/json/paths.js";
import { asObject, asString, isObject, type Json } from "../../core/json/values.js";
import { messageKeyParts } from "../anthropic/key.js";
import { numberer, sortResults } from "../call-ids.js";
import { invokesClaude, modelRoute, withoutAccount } from "./routes.js";

/**
 * The profiles `us.`, `eu.` and so on lead to the same model. They stay apart from the bare id, which Bedrock
 * refuses for many models.
 */
const GEOGRAPHY = /(?<=^|:inference-profile\/)(us|us-gov|eu|apac|jp|au|ca|in|global)\.(?=[\w-]+\.)/;

/**
 * The path leaves out `/model`, so that release 0.2 never finds these recordings. That release would send a stream as
 * the text that it is stored as, and not as binary frames.
 */
export function keyPath(path: string): string {
  const { model, operation } = modelRoute(path);
  if (!operation) return withoutAccount(decoded(path));
  return `/v1/${withoutAccount(model).replace(GEOGRAPHY, "any.")}/${operation}`;
}

const withoutCachePoints = (list: Json): Json =>
  Array.isArray(list) ? list.filter((entry) => !asObject(entry)?.cachePoint) : list;

const resultOf = (block: Json): string | undefined =>
  asString(asObject(asObject(block)?.toolResult)?.toolUseId);

const CACHED_LISTS = ["system", "toolConfig.tools", "messages[*].content"].map(parsePath);
const CALL_IDS = parsePath("messages[*].content[*].*.toolUseId");
const CONTENTS = parsePath("messages[*].content");
const GUARDRAIL = parsePath("guardrailConfig.guardrailIdentifier");

function normaliseConverse(body: Json): Json {
  const numberCall = numberer("call");
  let counted = withoutPaths(body, ["requestMetadata", "clientRequestToken"]);
  for (const path of CACHED_LISTS) counted = updateAt(counted, path, withoutCachePoints);
  counted = updateAt(counted, CALL_IDS, (id) => (typeof id === "string" ? numberCall(id) : id));
  counted = updateAt(counted, CONTENTS, (list) => (Array.isArray(list) ? sortResults(list, resultOf) : list));
  return updateAt(counted, GUARDRAIL, (id) => (typeof id === "string" ? withoutAccount(id) : id));
}

export function bedrockKeyParts(request: RecordedRequest): Json | undefined {
  const { body, path } = request;
  if (!isObject(body) || path.endsWith("/count-tokens")) return body;
  return invokesClaude(request)
    ? messageKeyParts({ ...request, path: "/v1/messages" })
    : normaliseConverse(body);
}

const COUNTED_BODY = parsePath("input.invokeModel.body");

/** `count-tokens` takes the body of an `invoke` as base64, in which redaction would see nothing. */
export function withCountedBodyOpen(request: RecordedRequest): RecordedRequest {
  if (!request.path.endsWith("/count-tokens") || !isObject(request.body)) return request;
  const opened = (base64: Json): Json => {
    const { body, encoding } = decodeText(Buffer.from(asString(base64) ?? "", "base64").toString());
    return encoding ? base64 : (body ?? base64);
  };
  return { ...request, body: updateAt(request.body, COUNTED_BODY, opened) };
}
