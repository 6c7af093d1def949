// The first stage: finds the spans and log records in a file, however the exporter has framed them.
import { nestsDeeper, stringEnd } from "../../../core/json/text.js";
import {
  asObject,
  asObjects,
  isObject,
  type Json,
  type JsonObject,
  parseJson,
} from "../../../core/json/values.js";
import { textOfSource } from "../document.js";
import { badCassette, MAX_DEPTH, RESTORE, tooDeep } from "../limits.js";
import { isObservation, spanOfObservation } from "./langfuse.js";
import { isLogRecord, isSpan, type LogRecord, logRecordFrom, spanFrom } from "./otel.js";
import type { Span } from "./span.js";

export interface TraceFile {
  spans: Span[];
  logs: LogRecord[];
}

/** Every file of traces has one of these fields. A cassette that has one in a body is told apart by its structure. */
const TRACE_FIELD = /"(trace_?id|resource_?spans|observations|run_type)"\s*:/i;

/** The fields under which exporters nest what they export. */
const WRAPPER = /^(data|trace|traces|batches|(resource|scope|instrumentation_?library)_?(spans|logs))$/i;
const SPANS = /^spans$/;
const LOGS = /^log_?records$/i;

/** Splits a text into its JSON documents, which may be one, one on each line, or several that are indented. */
function* documentsIn(text: string): Generator<Json> {
  let [start, depth] = [0, 0];
  const damaged = (): Error =>
    badCassette(
      `It is not valid JSON from line ${text.slice(0, start + text.slice(start).search(/\S/)).split("\n").length} on`,
      RESTORE,
    );
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = stringEnd(text, at) - 1;
    else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) {
      const document = parseJson(text.slice(start, at + 1));
      if (document === undefined) throw damaged();
      yield document;
      start = at + 1;
    }
  }
  if (text.slice(start).trim()) throw damaged();
}

function collect(value: Json | undefined, found: TraceFile, file: string, trace: JsonObject = {}): void {
  if (Array.isArray(value)) for (const entry of value) collect(entry, found, file, trace);
  if (!isObject(value)) return;
  if (value.run_type || asObjects(value.post)[0]?.run_type)
    throw badCassette(
      "It holds LangSmith's runs, which are unsupported",
      "Have the app export its traces through OpenTelemetry, and import those.",
    );
  if (isObservation(value)) found.spans.push(spanOfObservation(value, trace, file));
  else if (isSpan(value)) found.spans.push(spanFrom(value, file));
  else if (isLogRecord(value)) found.logs.push(logRecordFrom(value));
  else
    for (const [name, inner] of Object.entries(value)) {
      // OTLP leaves out empty fields, so its spans and records are known by their place.
      if (SPANS.test(name)) for (const span of asObjects(inner)) found.spans.push(spanFrom(span, file));
      else if (LOGS.test(name)) for (const record of asObjects(inner)) found.logs.push(logRecordFrom(record));
      else if (name === "observations") collect(inner, found, file, asObject(value.trace) ?? value);
      else if (WRAPPER.test(name)) collect(inner, found, file);
    }
}

/** Returns nothing for a file that holds no traces, and so may be a cassette. */
export function readTraces(bytes: Buffer, file: string): TraceFile | undefined {
  if (!/^\W*[[{]\s*["{]/.test(bytes.toString("utf8", 0, 200))) return undefined;
  const text = textOfSource(bytes);
  if (!TRACE_FIELD.test(text)) return undefined;
  if (nestsDeeper(text, MAX_DEPTH)) throw tooDeep();
  const found: TraceFile = { spans: [], logs: [] };
  for (const document of documentsIn(text)) collect(document, found, file);
  return found.spans.length + found.logs.length > 0 ? found : undefined;
}
