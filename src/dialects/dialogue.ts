// A request to a model is a dialogue and a set-up. This takes the set-up out. It works on the body itself, since a `Turn`
// leaves things out, and it removes only what it knows: a field that it has never heard of stays in the dialogue.
import type { DialogueFields } from "../core/dialect.js";
import {
  asList,
  asObject,
  asObjects,
  asString,
  canonicalJson,
  isObject,
  isSameJson,
  type Json,
  type JsonObject,
  omit,
  parseJson,
} from "../core/json/values.js";
import { isInstructionRole, type TurnReading } from "../core/turn.js";

const words = (list: string): string[] => list.trim().split(/\s+/);

// These are the names in OpenAI's APIs. A dialect adds its own, as `DialogueFields`.
const HISTORY = ["input", "messages"];
const INSTRUCTIONS = ["instructions"];

const PARAMETERS = words(`
  tools functions tool_choice function_call web_search_options
  text response_format verbosity reasoning reasoning_effort thinking moderation
  stop logit_bias include truncation context_management stream_options
  service_tier prompt_cache_options usage provider`);

/** These decide what kind of reply comes back. Each is listed with the value that it has when it is left out. */
const REPLY_SHAPE: JsonObject = {
  stream: false,
  background: false,
  generate: true,
  logprobs: false,
  n: 1,
};

/** What one SDK sends back with an item or a part, and another does not. None of it says anything to the model. */
const BOOKKEEPING = words(`
  annotations citations logprobs parsed parsed_arguments parsed_output index phase created_by
  reasoning reasoning_content reasoning_details thoughtSignature thought_signature`);
const DEFAULTS: JsonObject = {
  type: "message",
  status: "completed",
  detail: "auto",
  is_error: false,
  thought: false,
  caller: { type: "direct" },
};
/** Lists of the API's own objects. Any other list or object may be a tool's data, in which every field counts. */
const PART_LISTS = ["content", "parts", "tool_calls", "output"];
const NESTED = ["function", "function_call", "image_url"];

const isText = ({ type, text }: JsonObject): boolean =>
  typeof text === "string" && [undefined, "text", "input_text", "output_text"].includes(asString(type));

const isReasoning = (entry: Json): boolean =>
  isObject(entry) &&
  (entry.thought === true || ["reasoning", "thinking", "redacted_thinking"].includes(String(entry.type)));

/** SDKs parse a call's arguments and print them again. Parsing would round a long number, so such a text stays. */
function plainArguments(text: string): string {
  const value = /[\d.]{16}/.test(text) ? undefined : parseJson(text);
  return value === undefined ? text : canonicalJson(value);
}

function plainField(name: string, value: Json): Json {
  if (name === "arguments" && typeof value === "string") return plainArguments(value);
  if (NESTED.includes(name) && isObject(value)) return plainEntry(value);
  if (!PART_LISTS.includes(name)) return value;
  const parts = typeof value === "string" ? [{ text: value }] : value;
  return Array.isArray(parts) ? plainList(parts) : parts;
}

/** An item, a message or a part, in one spelling. */
function plainEntry(entry: JsonObject): JsonObject {
  const fields = Object.entries(omit(entry, isText(entry) ? [...BOOKKEEPING, "type"] : BOOKKEEPING));
  return Object.fromEntries(
    fields.flatMap(([name, value]) => {
      if (value == null || (Object.hasOwn(DEFAULTS, name) && isSameJson(value, DEFAULTS[name]))) return [];
      // The key has numbered the ids of the items that say everything themselves.
      if (name === "id" && String(value).startsWith("item#") && entry.type !== "item_reference") return [];
      const plain = plainField(name, value);
      return plain === "" || (Array.isArray(plain) && plain.length === 0) ? [] : [[name, plain]];
    }),
  );
}

const plainList = (list: Json[]): Json[] =>
  list
    .filter((entry) => !isReasoning(entry))
    .map((entry) => (isObject(entry) ? plainEntry(entry) : entry))
    .filter((entry) => !isObject(entry) || Object.keys(entry).length > 0);

/** A picture or a file among the instructions is no instruction. */
function withoutInstructions(history: Json[]): Json[] {
  return history.flatMap((entry) => {
    if (!isObject(entry) || !isInstructionRole(entry.role)) return [entry];
    return asObjects(entry.content).filter((part) => !isText(part));
  });
}

const historyFields = ({ history = [] }: DialogueFields): string[] => [...HISTORY, ...history];

export const holdsHistory = (body: Json | undefined, fields: DialogueFields = {}): body is JsonObject =>
  isObject(body) && historyFields(fields).some((name) => body[name] !== undefined);

/**
 * All of a body that is not set-up: the model, the history, the links to what the server holds, and the kind of reply.
 * `body` is what counts in a key, in its dialect's one spelling.
 */
export function dialogueIn(body: JsonObject, fields: DialogueFields = {}): JsonObject {
  const instructions = [...INSTRUCTIONS, ...(fields.instructions ?? [])];
  const known = [...historyFields(fields), ...instructions, ...PARAMETERS, ...(fields.parameters ?? [])];
  const history = plainList(historyFields(fields).flatMap((name) => asList(body[name] || null)));
  const said = withoutInstructions(history);
  const shape = Object.entries(REPLY_SHAPE).map(([name, usual]) => body[name] ?? usual ?? null);
  const others = Object.entries(omit(body, known)).filter(
    ([name, value]) =>
      value != null && (name === "model" || (typeof value !== "number" && typeof value !== "boolean")),
  );
  // Where nobody else speaks, the instructions are the question.
  const isAskedInInstructions = !said.some(
    (entry) => !["assistant", "model"].includes(`${asObject(entry)?.role}`),
  );
  return {
    history: isAskedInInstructions
      ? [...instructions.map((name): Json => body[name] ?? null), ...history]
      : said,
    shape: [...shape, fields.replyShape?.(body) ?? null],
    others: Object.fromEntries(others),
  };
}

/** The version of an API belongs to its host. The rest of a query may pick the reply's format. */
export const dialogueInQuery = (query = ""): string =>
  query
    .split("&")
    .filter((parameter) => !/^\??(api-version|beta)=/.test(parameter))
    .join("&");

/** What a request demands of its answer, in terms that every provider shares. */
export interface Demands {
  /** The kind of output, with its schema. */
  format: Json;
  mustCall: boolean;
  /** The tools that the answer may call. It is absent when any will do. */
  mayCall?: string[];
  mayCallSeveral: boolean;
}

const chosenName = (choice: JsonObject): string =>
  asString(
    (asObject(choice.function ?? choice.custom) ?? choice).name ?? choice.server_label ?? choice.type,
  ) ?? "";

function readChoice(choice: Json | undefined): Pick<Demands, "mustCall" | "mayCall"> {
  if (!isObject(choice))
    return { mustCall: choice === "required", mayCall: choice === "none" ? [] : undefined };
  if (choice.type !== "allowed_tools") return { mustCall: true, mayCall: [chosenName(choice)] };
  const { mode, tools } = asObject(choice.allowed_tools) ?? choice;
  return { mustCall: mode === "required", mayCall: asObjects(tools).map(chosenName) };
}

export function demandsOf(
  { setup: { settings }, turn: { params } }: TurnReading,
  fields: DialogueFields = {},
): Demands {
  const given = asObject(asObject(settings.text)?.format ?? settings.response_format) ?? {};
  const { schema = null } = asObject(given.json_schema) ?? given;
  const { format = null, mayCall } = fields.demands?.(params) ?? {};
  return {
    format: [given.type ?? "text", schema, format],
    ...readChoice(settings.tool_choice ?? settings.function_call),
    ...(mayCall && { mayCall }),
    mayCallSeveral: settings.parallel_tool_calls !== false,
  };
}

/** A request's tools, each under the name that `intendedCall` gives to a call of it. */
export function toolsByName({ turn }: TurnReading): Map<string, JsonObject> {
  return new Map(
    turn.tools.flatMap((tool): [string, JsonObject][] =>
      tool.type === "namespace"
        ? asObjects(tool.tools).map((inner) => [`${tool.name}.${inner.name}`, inner])
        : [[String(tool.name ?? tool.server_label ?? tool.type), tool]],
    ),
  );
}

/** Whether the app defines the tool, and not the provider. */
export const isAppsTool = ({ type }: JsonObject): boolean => type === "function" || type === "custom";

/** The JSON Schema of a function's arguments, or the grammar of a custom tool's text. */
export const inputRulesOf = ({ parameters, format }: JsonObject): { schema?: Json; grammar?: Json } => ({
  schema: parameters,
  grammar: format,
});
