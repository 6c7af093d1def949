import { parseWithLongIntegers } from "../../../core/json/long-integers.js";
import { asObject, asString, type Json, type JsonObject } from "../../../core/json/values.js";
import { parsed } from "../../../dialects/traced/messages.js";

/** An event on a span, or a log record that names the span. */
export interface SpanEvent {
  name: string;
  /** Its attributes, and the fields of its body. */
  fields: JsonObject;
}

/** A span of OpenTelemetry's or an observation of Langfuse's, in the shape that all framings share. */
export interface Span {
  /** The trace's id and its own. */
  id: string;
  parentId?: string;
  name: string;
  /** In milliseconds since 1970. */
  start?: number;
  end?: number;
  attributes: JsonObject;
  /** The name of the instrumentation that wrote it. */
  library?: string;
  /** The exporter had no room for some attributes. */
  hasDroppedAttributes: boolean;
  /** Why it failed, if it did. This may be empty. */
  error?: string;
  events: SpanEvent[];
  /** The name of the file that holds it. */
  file: string;
}

/** The first of the named attributes that is set. */
export const attribute = ({ attributes }: Span, ...names: string[]): Json | undefined =>
  names.map((name) => attributes[name]).find((value) => value != null && value !== "") ?? undefined;

export function textAttribute(span: Span, ...names: string[]): string | undefined {
  const value = attribute(span, ...names);
  return typeof value === "number" ? `${value}` : asString(value);
}

/** Reads JSON text, which Langfuse may have encoded twice. Any other value stays as it is. */
export function decoded(value: Json | undefined): Json | undefined {
  const once =
    typeof value === "string" && /^\s*[[{"]/.test(value) ? parseWithLongIntegers(value) : undefined;
  return once === undefined ? value : parsed(once);
}

export const objectAt = (span: Span, name: string): JsonObject =>
  asObject(decoded(attribute(span, name))) ?? {};

/** The attributes whose names begin with `prefix`, under the rest of their names. */
export const attributesBelow = ({ attributes }: Span, prefix: string): JsonObject =>
  Object.fromEntries(
    Object.entries(attributes).flatMap(([name, value]) =>
      name.startsWith(prefix) ? [[name.slice(prefix.length), value]] : [],
    ),
  );

type Tree = Map<string, Tree | Json | undefined>;

const MAX_NAME_PARTS = 16;

function treeAsJson(tree: Tree): Json {
  const entries = [...tree].map(
    ([name, entry]) => [name, entry instanceof Map ? treeAsJson(entry) : (entry ?? null)] as const,
  );
  if (!entries.every(([name]) => /^\d+$/.test(name))) return Object.fromEntries(entries);
  return entries.sort(([a], [b]) => Number(a) - Number(b)).map(([, value]) => value);
}

/** Rebuilds a list that was flattened into attributes such as `<prefix>0.message.role`. */
export function flattenedList(span: Span, prefix: string): JsonObject[] {
  const root: Tree = new Map();
  for (const [name, value] of Object.entries(attributesBelow(span, prefix))) {
    if (!/^\d+\./.test(name)) continue;
    const path = name.split(".", MAX_NAME_PARTS);
    let tree = root;
    for (const step of path.slice(0, -1)) {
      if (!(tree.get(step) instanceof Map)) tree.set(step, new Map());
      tree = tree.get(step) as Tree;
    }
    tree.set(path.at(-1) ?? "", value);
  }
  return (treeAsJson(root) as Json[]).map((entry) => asObject(entry) ?? {});
}
