// A content's parts as items in the Responses shape.
import { asObject, asObjects, asString, fieldsOf, type JsonObject, omit } from "../../core/json/values.js";
import {
  type Converted,
  callItem,
  dataUrl,
  messageItems,
  reasoningItem,
  resultItem,
  textPart,
} from "../message-items.js";
import { listOf, standardBase64 } from "./fields.js";

function mediaPart(part: JsonObject): JsonObject {
  const { mimeType, data, fileUri, displayName } = fieldsOf(part.inlineData ?? part.fileData);
  const type = asString(mimeType);
  const inline = typeof data === "string" ? dataUrl(type, standardBase64(data)) : undefined;
  return type?.startsWith("image/")
    ? { type: "input_image", image_url: inline ?? fileUri }
    : { type: "input_file", filename: displayName, file_data: inline, file_url: fileUri };
}

function functionResult({ id, name, response, parts }: JsonObject): JsonObject {
  const text = JSON.stringify(response ?? {});
  const media = listOf(parts).map(mediaPart);
  const output = media.length > 0 ? [textPart("user", text), ...media] : text;
  return resultItem("function_call_output", { call_id: id, name, output }, asObject(response)?.error);
}

const CODE = "code_execution";

function toolItem(part: JsonObject): JsonObject | undefined {
  const { functionCall, functionResponse, executableCode, codeExecutionResult, toolCall, toolResponse } =
    part;
  const fields = fieldsOf(
    functionCall ?? functionResponse ?? executableCode ?? codeExecutionResult ?? toolCall ?? toolResponse,
  );
  const { id, args, outcome } = fields;
  const builtIn = asString(fields.toolType)?.toLowerCase() ?? CODE;
  if (functionCall) return callItem("function_call", { id, name: fields.name, input: args });
  if (functionResponse) return functionResult(fields);
  if (executableCode || toolCall)
    return callItem(`${builtIn}_call`, { id, name: builtIn, input: args ?? omit(fields, ["id"]) });
  if (!codeExecutionResult && !toolResponse) return undefined;
  const result = { id, call_id: id, name: builtIn, output: fields.output ?? fields.response ?? "" };
  return resultItem(`${builtIn}_call_output`, result, outcome && outcome !== "OUTCOME_OK");
}

function convert(part: JsonObject, role: string, sources: JsonObject[]): Converted {
  const tool = toolItem(part);
  if (tool) return { items: [tool] };
  if (part.inlineData || part.fileData) return { part: mediaPart(part) };
  if (part.thought) return { items: [reasoningItem(part.text, part.thoughtSignature)] };
  if (part.text) return { part: textPart(role, part.text, sources) };
  // A stream may end with a part that holds nothing but a signature.
  return Object.keys(omit(part, ["text", "thoughtSignature"])).length > 0 ? { part } : { items: [] };
}

/** `sources` go with the last text. */
export function itemsOf(content: JsonObject, sources: JsonObject[] = []): JsonObject[] {
  const role = content.role === "model" ? "assistant" : "user";
  const parts = listOf(content.parts);
  const last = parts.findLast(({ text, thought }) => text && !thought);
  return messageItems(
    role,
    parts.map((part) => convert(part, role, part === last ? sources : [])),
  );
}

/** Searches and fetches leave no part. They show only in the candidate's metadata. */
export function candidateItems(candidate: JsonObject): JsonObject[] {
  const { webSearchQueries: queries, groundingChunks } = fieldsOf(candidate.groundingMetadata);
  const fetched = asObjects(fieldsOf(candidate.urlContextMetadata).urlMetadata);
  const cited = fieldsOf(candidate.citationMetadata);
  const sources = [
    ...asObjects(groundingChunks).flatMap((chunk) => asObjects(Object.values(chunk))),
    ...asObjects(cited.citationSources ?? cited.citations),
  ].map(({ uri, ...source }) => ({ type: "url_citation", url: uri, ...source }));
  const content = { ...fieldsOf(candidate.content), role: "model" };
  const items = itemsOf(content, sources);
  if (listOf(asObject(candidate.content)?.parts).some(({ toolCall }) => toolCall)) return items;
  const urls = fetched.map(({ retrievedUrl }) => retrievedUrl ?? null);
  return [
    ...(Array.isArray(queries) && queries.length > 0 ? [{ type: "web_search_call", queries }] : []),
    ...(urls.length > 0 ? [{ type: "url_context_call", urls, results: fetched }] : []),
    ...items,
  ];
}
