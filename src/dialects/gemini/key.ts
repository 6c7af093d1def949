import type { RecordedRequest } from "../../core/http/exchange.js";
import { parsePath, updateAt } from "../../core/json/paths.js";
import { asObject, asString, isObject, type Json, type JsonObject, omit } from "../../core/json/values.js";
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

/** Google documents words, such as `skip_thought_signature_validator`, that may stand in the place of a signature. */
const isWords = (text: string): boolean => /^[a-z]+(_[a-z]+){2,}$/.test(text);

/** Words count in the key as any bytes do. They are respelled only this late, so that a miss shows them as they were sent. */
export function respellContents(keyed: JsonObject, path: string): JsonObject {
  if (!methodRoute(path).method) return keyed;
  const paths = PART_LISTS.flatMap((list) => BYTES.map((bytes) => [...list, "*", ...bytes]));
  return (
    asObject(updateTexts(keyed, paths, (text) => (isWords(text) ? standardBase64(text) : text))) ?? keyed
  );
}

export function contentKeyParts({ path, body }: RecordedRequest): Json | undefined {
  if (!isObject(body) || !methodRoute(path).method) return body;
  // Clients invent the ids that the model did not give.
  const numberCall = numberer("call");
  const normalise = (part: Json): Json =>
    updateTexts(
      updateTexts(part, BYTES, (text) => (isWords(text) ? text : standardBase64(text))),
      CALL_IDS,
      numberCall,
    );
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
