import type { RecordedRequest } from "../../core/http/exchange.js";
import { parsePath, removerOf, updateAt } from "../../core/json/paths.js";
import { asObject, asString, isObject, type Json, type JsonObject, omit } from "../../core/json/values.js";
import { numberer, sortResults } from "../call-ids.js";
import { blocksOf } from "./blocks.js";

const MCP_TOKEN = "mcp_servers[*].authorization_token";
const IN_BATCH = "requests[*].params";

export const CREDENTIAL_PATHS = [
  MCP_TOKEN,
  `${IN_BATCH}.${MCP_TOKEN}`,
  // What a client trades for a token at /v1/oauth/token.
  "assertion",
].map(parsePath);

/** Labels and cache hints, and a token that a replaying machine may lack. */
const withoutLabels = removerOf(["metadata", "cache_control", "tools[*].cache_control", MCP_TOKEN]);

const resultOf = (block: Json): string | undefined =>
  isObject(block) && block.type === "tool_result" ? asString(block.tool_use_id) : undefined;

function normaliseContent(content: Json, numberCall: (id: string) => string): Json {
  if (!Array.isArray(content)) return content;
  const blocks = content.map((given) => {
    if (!isObject(given)) return given;
    const block = { ...omit(given, ["cache_control"]) };
    const field = block.type === "tool_use" ? "id" : block.type === "tool_result" && "tool_use_id";
    const id = field && block[field];
    if (field && typeof id === "string") block[field] = numberCall(id);
    if (block.type === "tool_result" && block.content)
      block.content = normaliseContent(block.content, numberCall);
    return block;
  });
  return sortResults(blocks, resultOf);
}

const CONTENT_PATHS = ["system", "messages[*].content"].map(parsePath);

function normaliseParams(params: Json): Json {
  const numberCall = numberer("call");
  return CONTENT_PATHS.reduce(
    (value, path) => updateAt(value, path, (content) => normaliseContent(content, numberCall)),
    withoutLabels(params),
  );
}

export function messageKeyParts({ path, body }: RecordedRequest): Json | undefined {
  const params = asObject(body);
  if (!params) return body;
  if (path.endsWith("/messages/batches")) return updateAt(params, parsePath(IN_BATCH), normaliseParams);
  return /\/v1\/messages(\/count_tokens)?$/.test(path) ? normaliseParams(params) : body;
}

const BLOCKS = parsePath("messages[*].content[*]");

const asBlocks = (content: Json): Json => (typeof content === "string" ? blocksOf(content) : content);

/** A string and one text block mean the same. */
export function respellMessages(keyed: JsonObject): JsonObject {
  const listed = CONTENT_PATHS.reduce<Json>((value, path) => updateAt(value, path, asBlocks), keyed);
  const whole = updateAt(listed, BLOCKS, (block) =>
    isObject(block) && block.type === "tool_result" && block.content
      ? { ...block, content: asBlocks(block.content) }
      : block,
  );
  return asObject(whole) ?? keyed;
}
