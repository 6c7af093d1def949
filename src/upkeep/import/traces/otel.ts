// OpenTelemetry's spans and log records, as OTLP writes them and as the SDKs dump their own objects.
import { digest } from "../../../core/digest.js";
import { parseWithLongIntegers, withIntegersAsText } from "../../../core/json/long-integers.js";
import {
  asObject,
  asObjects,
  asString,
  fieldsOf,
  isObject,
  type Json,
  type JsonObject,
} from "../../../core/json/values.js";
import { timeFrom } from "../interaction.js";
import { decoded, type Span, type SpanEvent } from "./span.js";

function plainValue(given: Json | undefined): Json | undefined {
  const { stringValue, intValue, doubleValue, boolValue, bytesValue, arrayValue, kvlistValue } =
    fieldsOf(given);
  if (arrayValue) return asObjects(asObject(arrayValue)?.values).map((entry) => plainValue(entry) ?? null);
  if (kvlistValue) return attributesFrom(asObject(kvlistValue)?.values);
  return intValue == null
    ? (stringValue ?? doubleValue ?? boolValue ?? bytesValue)
    : parseWithLongIntegers(`${withIntegersAsText(intValue)}`);
}

/** OTLP has a list of keys and typed values, and a dump has a plain map. */
const attributesFrom = (given: Json | undefined): JsonObject =>
  asObject(given) ?? Object.fromEntries(asObjects(given).map(({ key, value }) => [key, plainValue(value)]));

/** Ids are hex or base64, and one exporter may use the one for spans and the other for logs. */
function idFrom(value: Json | undefined): string {
  const text = typeof value === "number" ? `${value}` : (asString(withIntegersAsText(value ?? null)) ?? "");
  if (/^([\w+/]{11}=|[\w+/]{22}==)$/.test(text)) return Buffer.from(text, "base64").toString("hex");
  return text.replace(/^0x/, "").toLowerCase();
}

/** A time is nanoseconds, a pair of seconds and nanoseconds, or a date. */
function millisecondsFrom(given: Json = null): number | undefined {
  const value = withIntegersAsText(given);
  const time = Array.isArray(value) ? Number(value[0]) * 1e3 + Number(value[1]) / 1e6 : Number(value) / 1e6;
  if (Number.isNaN(time)) return timeFrom(value);
  return time > Date.UTC(2015) && time < Date.UTC(9999) ? time : undefined;
}

function idsOf(fields: JsonObject): { trace: string; span: string; parent: string } {
  const context = fieldsOf(fields.context ?? fields.spanContext ?? fields._spanContext);
  const parent = fieldsOf(fields.parent ?? fields.parentSpanContext);
  return {
    trace: idFrom(fields.traceId ?? context.traceId),
    span: idFrom(fields.spanId ?? context.spanId ?? fields.id),
    parent: idFrom(fields.parentSpanId ?? fields.parentId ?? parent.spanId),
  };
}

function eventFrom(fields: JsonObject): SpanEvent {
  const attributes = attributesFrom(fields.attributes);
  const body = decoded(plainValue(fields.body) ?? fields.body);
  return {
    name: asString(fields.eventName || fields.name || attributes["event.name"]) ?? "",
    fields: { ...attributes, ...asObject(body) },
  };
}

export function isSpan(value: JsonObject): boolean {
  const fields = fieldsOf(value);
  return typeof fields.name === "string" && fields.attributes !== undefined && idsOf(fields).trace !== "";
}

export function spanFrom(value: JsonObject, file: string, scope?: Json): Span {
  const fields = fieldsOf(value);
  const { trace, span, parent } = idsOf(fields);
  const attributes = attributesFrom(fields.attributes);
  const events = asObjects(fields.events ?? fields.spanEvents).map((event) => eventFrom(fieldsOf(event)));
  const status = fieldsOf(fields.status);
  const thrown = events.find(({ name }) => name === "exception")?.fields["exception.message"];
  const hasFailed = /^2$|error$/i.test(String(status.code ?? status.statusCode ?? fields.statusCode));
  const reason = status.message || status.description || thrown || attributes["error.type"];
  return {
    id: `${trace}/${span || digest(JSON.stringify(value))}`,
    parentId: parent ? `${trace}/${parent}` : undefined,
    name: asString(fields.name) ?? "",
    start: millisecondsFrom(fields.startTimeUnixNano ?? fields.startTime),
    end: millisecondsFrom(fields.endTimeUnixNano ?? fields.endTime),
    attributes,
    library: asString(asObject(scope ?? fields.instrumentationScope)?.name),
    hasDroppedAttributes: Number(fields.droppedAttributesCount) > 0,
    error: hasFailed || attributes["error.type"] ? (asString(reason) ?? "") : undefined,
    events,
    file,
  };
}

export interface LogRecord extends SpanEvent {
  /** The `id` of its span. */
  spanId: string;
}

export function isLogRecord(value: JsonObject): boolean {
  const fields = fieldsOf(value);
  return !fields.name && (isObject(fields.body) || "eventName" in fields) && idsOf(fields).trace !== "";
}

export function logRecordFrom(value: JsonObject): LogRecord {
  const fields = fieldsOf(value);
  const { trace, span } = idsOf(fields);
  return { ...eventFrom(fields), spanId: `${trace}/${span}` };
}
