// The first stage: finds the spans and log records in a file, however the exporter has framed them.
import { parseWithLongIntegers } from "../../../core/json/long-integers.js";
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
  /** The numbers of the lines that are no JSON, in a file with one document on each line. */
  damagedLines: number[];
}

/** Every file of traces has one of these fields. A cassette that has one in a body is told apart by its structure. */
const TRACE_FIELD = /"(trace_?id|resource_?spans|observations|run_type)"\s*:/i;

/** The fields under which exporters nest what they export. */
const WRAPPER = /^(data|trace|traces|batches|(resource|scope|instrumentation_?library)_?(spans|logs))$/i;
const SPANS = /^spans$/;
const LOGS = /^log_?records$/i;

function parseWithinDepth(text: string): Json | undefined {
  if (nestsDeeper(text, MAX_DEPTH) && parseJson(text) !== undefined) throw tooDeep();
  return parseWithLongIntegers(text);
}

/**
 * Reads a text's JSON documents, which may be one, one on each line, or several that are indented. It returns where
 * the first damaged one begins.
 */
function readDocuments(text: string, read: (document: Json) => void): number | undefined {
  let [start, depth] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = stringEnd(text, at) - 1;
    else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) {
      const document = parseWithinDepth(text.slice(start, at + 1).trim());
      if (document === undefined) break;
      read(document);
      start = at + 1;
    }
  }
  const gap = text.slice(start).search(/\S/);
  return gap === -1 ? undefined : start + gap;
}

/** An exporter that is killed or still writing leaves half a line, and the other lines are whole. */
function readLines(text: string, firstNumber: number, found: TraceFile, file: string): void {
  for (const [index, line] of text.split("\n").entries()) {
    // An indented line is a part of a larger document.
    const document = /^\uFEFF?[[{]/.test(line) ? parseWithinDepth(line.trim()) : undefined;
    if (document !== undefined) collect(document, found, file);
    else if (line.trim()) found.damagedLines.push(firstNumber + index);
  }
}

/** JSON ends in ASCII, so any other bytes at the end belong to a line that was cut, perhaps within a character. */
const withoutCutCharacter = (bytes: Buffer): Buffer =>
  bytes.subarray(0, bytes.findLastIndex((byte) => byte < 0x80) + 1);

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
      if (SPANS.test(name))
        for (const span of asObjects(inner)) found.spans.push(spanFrom(span, file, value.scope));
      else if (LOGS.test(name)) for (const record of asObjects(inner)) found.logs.push(logRecordFrom(record));
      else if (name === "observations") collect(inner, found, file, asObject(value.trace) ?? value);
      else if (WRAPPER.test(name)) collect(inner, found, file);
    }
}

/** Returns nothing for a file that holds no traces, and so may be a cassette. */
export function readTraces(bytes: Buffer, file: string): TraceFile | undefined {
  const beginsAsJson = /^\W*[[{]\s*["{]/.test(bytes.toString("utf8", 0, 200));
  if (!beginsAsJson && !bytes.includes('\n{"')) return undefined;
  const text = textOfSource(withoutCutCharacter(bytes));
  if (!TRACE_FIELD.test(text)) return undefined;
  const found: TraceFile = { spans: [], logs: [], damagedLines: [] };
  const damage = readDocuments(text, (document) => collect(document, found, file));
  if (damage !== undefined)
    readLines(text.slice(damage), text.slice(0, damage).split("\n").length, found, file);
  if (found.spans.length + found.logs.length > 0) return found;
  if (damage === undefined || !beginsAsJson) return undefined;
  throw badCassette(`It is not valid JSON from line ${found.damagedLines[0]} on`, RESTORE);
}
