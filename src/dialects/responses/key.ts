import type { RecordedRequest } from "../../core/http/exchange.js";
import { asObjects, asString, isObject, type Json, type JsonObject } from "../../core/json/values.js";
import { numberer, sortResults } from "../call-ids.js";
import { withoutLabels } from "../openai/common.js";
import { takesResponsesInput } from "./routes.js";

/** Items that say everything themselves. The id of any other, such as a hosted call, points at server state. */
const SELF_CONTAINED = /^(message|function_call|custom_tool_call|\w+_call_output)$/;

const isResult = (item: JsonObject): boolean => asString(item.type)?.endsWith("_output") ?? false;

const isCall = (item: JsonObject): boolean => typeof item.call_id === "string" && !isResult(item);

function normaliseInput(input: Json[]): Json[] {
  const numberCall = numberer("call");
  const numberItem = numberer("item");
  const calls = new Map(
    asObjects(input)
      .filter(isCall)
      .map(({ call_id }) => [call_id, numberCall(`${call_id}`)]),
  );
  // A result whose call is not in this request answers one that the server holds, so its id stays.
  const paired = input.map((item) =>
    isObject(item) && calls.has(item.call_id) ? { ...item, call_id: calls.get(item.call_id) } : item,
  );
  return sortResults(paired, (item) =>
    isObject(item) && isResult(item) ? asString(item.call_id) : undefined,
  ).map((item) => {
    if (!isObject(item) || typeof item.id !== "string") return item;
    const whole = item.role || item.encrypted_content || SELF_CONTAINED.test(asString(item.type) ?? "");
    return whole ? { ...item, id: numberItem(item.id) } : item;
  });
}

export function responsesKeyParts({ path, body }: RecordedRequest): Json | undefined {
  if (!isObject(body) || !takesResponsesInput(path)) return body;
  return withoutLabels(Array.isArray(body.input) ? { ...body, input: normaliseInput(body.input) } : body);
}
