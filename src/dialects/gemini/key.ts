import type { RecordedRequest } from "../../core/http/exchange.js";
import { parsePath, updateAt } from "../../core/json/paths.js";
import { asObject, asString, isObject, type Json, omit } from "../../core/json/values.js";
import { numberer, sortResults } from "../call-ids.js";
import { methodRoute, standardBase64 } from "./fields.js";

export const CREDENTIAL_PATHS = [
  "tools[*].*.apiKey",
  "tools[*].*.api_key",
  "tools[*].*.authConfig.apiKey",
  "tools[*].retrieval.externalApi.*.apiKeyConfig.apiKeyString",
  "tools[*].mcpServers[*].streamableHttpTransport.headers.*",
].map(parsePath);

const PART_LISTS = ["contents[*].parts", "generateContentRequest.contents[*].parts"].map(parsePath);
const BYTES = ["thoughtSignature", "thought_signature", "inlineData.data", "inline_data.data"].map(parsePath);
const CALL_IDS = ["functionCall.id", "functionResponse.id"].map(parsePath);

const updateTexts = (value: Json, paths: string[][], change: (text: string) => string): Json =>
  paths.reduce(
    (sofar, path) => updateAt(sofar, path, (text) => (typeof text === "string" ? change(text) : text)),
    value,
  );

export function contentKeyParts({ path, body }: RecordedRequest): Json | undefined {
  if (!isObject(body) || !methodRoute(path).method) return body;
  // Clients invent the ids that the model did not give.
  const numberCall = numberer("call");
  const normalise = (part: Json): Json =>
    updateTexts(updateTexts(part, BYTES, standardBase64), CALL_IDS, numberCall);
  const resultOf = (part: Json): string | undefined =>
    asString(asObject(asObject(part)?.functionResponse)?.id);
  return PART_LISTS.reduce<Json>(
    (value, list) =>
      updateAt(value, list, (parts) =>
        Array.isArray(parts) ? sortResults(parts.map(normalise), resultOf) : parts,
      ),
    omit(body, ["labels"]),
  );
}
