// A typed stream gives each text several times: in deltas, when it is done, in its item, and in the whole response.

import { getOrInsert } from "../../core/collections.js";
import { parseText } from "../../core/json/text.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  canonicalJson,
  type JsonObject,
} from "../../core/json/values.js";

/** By the type of its events, less `.delta` or `.done`: a text's field, and the item's list of parts that has it. */
const TEXTS = new Map<string, { field: string; list?: string }>([
  ["response.output_text", { field: "text", list: "content" }],
  ["response.refusal", { field: "refusal", list: "content" }],
  ["response.reasoning_text", { field: "text", list: "content" }],
  ["response.reasoning_summary_text", { field: "text", list: "summary" }],
  ["response.function_call_arguments", { field: "arguments" }],
  ["response.mcp_call_arguments", { field: "arguments" }],
  ["response.custom_tool_call_input", { field: "input" }],
  ["response.code_interpreter_call_code", { field: "code" }],
  ["transcript.text", { field: "text" }],
]);

interface Streamed {
  kind: string;
  first: JsonObject;
  text: string;
}

const partIndex = (event: JsonObject): number => asNumber(event.content_index ?? event.summary_index) ?? 0;
const itemOf = (event: JsonObject): string => String(event.output_index ?? event.item_id);

/** What an event that is no delta says that the text is. */
function restatedIn(event: JsonObject, { kind, first }: Streamed): string | undefined {
  const { field = "", list } = TEXTS.get(kind) ?? {};
  const inItem = (item: JsonObject | undefined): string | undefined =>
    asString((list ? asObjects(item?.[list])[partIndex(first)] : item)?.[field]);
  const output = asObjects(asObject(event.response)?.output);
  if (output.length > 0) return inItem(output.find(({ id }) => id === first.item_id));
  if (itemOf(event) !== itemOf(first)) return undefined;
  if (event.item) return inItem(asObject(event.item));
  if (partIndex(event) !== partIndex(first)) return undefined;
  if (event.type === `${kind}.done`) return asString(event[field]);
  return `${list}_index` in event ? asString(asObject(event.part)?.[field]) : undefined;
}

/** Some servers print a call's arguments anew, or trim the whole. */
const meaningOf = (text: string): string => canonicalJson(parseText(text) ?? text.trim());

/** The type of the first event whose text is not what the deltas before it add up to. */
export function contradictingEvent(events: JsonObject[]): string | undefined {
  const isResumed = (asNumber(events[0]?.sequence_number) ?? 0) > 0 && events[0]?.type !== "response.created";
  const streamed = new Map<string, Streamed>();
  for (const event of events) {
    const type = asString(event.type) ?? "";
    const kind = type.replace(/\.delta$/, "");
    if (TEXTS.has(kind)) {
      const place = [kind, itemOf(event), event.item_id, partIndex(event)].join();
      const sofar = getOrInsert(streamed, place, () => ({ kind, first: event, text: "" }));
      sofar.text += asString(event.delta) ?? "";
    } else if (/\.(done|completed|incomplete)$/.test(type)) {
      for (const each of streamed.values()) {
        const whole = restatedIn(event, each);
        if (whole === undefined || whole === each.text) continue;
        if (isResumed ? !whole.endsWith(each.text) : meaningOf(whole) !== meaningOf(each.text)) return type;
      }
    }
  }
  return undefined;
}
