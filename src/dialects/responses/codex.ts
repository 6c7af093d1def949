import { parsePath, updateAt, withoutPaths } from "../../core/json/paths.js";
import { isObject, type Json, omit } from "../../core/json/values.js";

const ITEM_LABELS = "input[*].internal_chat_message_metadata_passthrough";
const ITEMS = parsePath("input[*]");

/** Codex stamps each item with its turn and its time, and makes up an id for its list of tools. */
export function withoutCodexLabels(body: Json): Json {
  const unstamped = withoutPaths(body, [`${ITEM_LABELS}.turn_id`, `${ITEM_LABELS}.create_time`]);
  return updateAt(unstamped, ITEMS, (item) =>
    isObject(item) && item.type === "additional_tools" ? omit(item, ["id"]) : item,
  );
}
