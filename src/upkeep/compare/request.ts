import { asObjects, asString, type JsonObject, omit } from "../../core/json.js";
import { inputItems, isMessage } from "../../dialects/responses/items.js";
import { bodyOf, isItemReference, RESPONSES } from "../../dialects/responses/routes.js";
import type { Archive } from "../../dialects/responses/state/archive.js";
import { chainOf } from "../../dialects/responses/state/responses.js";
import { rewriteJson } from "../../matching/rewrite.js";
import { substitution } from "../../matching/variables.js";
import type { HttpRecording } from "../../store/format.js";

/** A recorded request, changed so that it stands alone and leaves nothing behind at the upstream. */
export interface Prepared {
  body: JsonObject;
  /** How it differs from what the app sent, where that may show in the answer. */
  notes: string[];
}

/** Tools that the upstream runs itself against things that outlast the call. */
export function usesRemoteTools(body: JsonObject): boolean {
  const tools = [body, ...asObjects(body.input)].flatMap((holder) => asObjects(holder.tools));
  return tools.some(
    (tool) =>
      tool.type === "mcp" ||
      typeof tool.container === "string" ||
      asObjects([tool.environment]).some(({ type }) => type === "container_reference"),
  );
}

const HOSTED_CALL = /^(web_search|file_search|code_interpreter|image_generation)_call$/;

/** An item's id makes the upstream ask for the reasoning that came before it, and hosted calls cannot do without theirs. */
export function withoutReasoning({ body, notes }: Prepared): Prepared | undefined {
  const items = asObjects(body.input);
  if (!items.some(({ type }) => type === "reasoning")) return undefined;
  const input = items
    .filter(({ type }) => type !== "reasoning" && !HOSTED_CALL.test(asString(type) ?? ""))
    .map((item) =>
      isMessage(item) || /^(function|custom_tool|shell|apply_patch)_call/.test(asString(item.type) ?? "")
        ? omit(item, ["id"])
        : item,
    );
  return { body: { ...body, input }, notes: [...notes, "earlier reasoning left out"] };
}

/** A turn that was recorded on a later day saw that day's values in the turns before it. */
function asSeenBy(
  { aliases = {} }: HttpRecording,
  items: JsonObject[] | undefined,
): JsonObject[] | undefined {
  const pairs = new Map(Object.entries(aliases).map(([seen, recorded]) => [recorded, seen]));
  return pairs.size ? rewriteJson(items, substitution(pairs, true)) : items;
}

function withHistory(
  body: JsonObject,
  recording: HttpRecording,
  archive: Archive,
  conversation: JsonObject[] | undefined,
): Prepared {
  const previous = asString(body.previous_response_id);
  const earlier = asSeenBy(
    recording,
    previous ? chainOf(archive, previous, true)?.map(({ item }) => item) : conversation,
  );
  if (!previous && !earlier && !asObjects(body.input).some(isItemReference)) return { body, notes: [] };
  const input = [...(earlier ?? []), ...inputItems(body.input).map((item) => archive.resolve(item))];
  // Naming a response or an item only reads it, so what no recording holds is left for the upstream to find.
  const isWhole = !(previous && !earlier) && !input.some(isItemReference);
  return {
    body: { ...omit(body, earlier ? ["previous_response_id", "conversation"] : ["conversation"]), input },
    notes: [
      isWhole ? "history inlined from the recordings" : "needs history that only the upstream may have",
    ],
  };
}

/** `conversation` is what the request's conversation held when it was made. */
export function prepare(
  recording: HttpRecording,
  model: string | undefined,
  archive: Archive,
  conversation: JsonObject[] | undefined,
): Prepared {
  const { request } = recording;
  const recorded = bodyOf(request);
  const body: JsonObject = { ...recorded, model: model ?? recorded.model };
  if (request.path !== RESPONSES) return { body: body.store ? { ...body, store: false } : body, notes: [] };
  const unstored = { ...omit(body, ["background", "background_options"]), store: false };
  const prepared = withHistory(unstored, recording, archive, conversation);
  // Reasoning travels only in encrypted form, and only to the model that made it.
  const travels =
    body.model === recorded.model &&
    asObjects(prepared.body.input).every((item) => item.type !== "reasoning" || item.encrypted_content);
  return travels ? prepared : (withoutReasoning(prepared) ?? prepared);
}

/** With the digits of a 64-bit seed put back. */
export function serialize(body: JsonObject, exactIntegers: string[] = []): string {
  const text = JSON.stringify(body);
  if (exactIntegers.length === 0) return text;
  const exact = new Map(exactIntegers.map((digits) => [String(Number(digits)), digits]));
  return text.replace(/(?<=":-?)\d[\d.e+]{15,30}(?=[,}])/g, (rounded) => exact.get(rounded) ?? rounded);
}
