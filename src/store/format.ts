import * as z from "zod";
import { messageOf, RespoolError } from "../core/errors.js";
import type { RecordedRequest, RecordedResponse } from "../core/exchange.js";
import { asObject, type Json } from "../core/json.js";
import { needsSurvey, surveyJson } from "../core/json-text.js";

export const FORMAT_VERSION = 1;

/** For reviewers and listings. Derived from the rest, and never used for matching. */
export type Summary = {
  asked?: string;
  answered?: string;
  called?: string[];
  model?: string;
  tokens?: number;
};

type Common = {
  respool: typeof FORMAT_VERSION;
  summary: Summary;
  /** Free text on where the recording came from. */
  note?: string;
  session: string;
  /** When the request arrived or the tool started. */
  recordedAt: string;
  durationMs: number;
  version?: string;
  /** The values that each variable had, in placeholder order. */
  variables?: Record<string, string[]>;
  /** Values in the reply that stood, in that run, for values of earlier recordings. */
  aliases?: Record<string, string>;
};

export type HttpRecording = Common & {
  kind: "http";
  /** The upstream got this request with its history inlined. */
  resent?: true;
  /** A judge made the call, and not the app. */
  judge?: true;
  /** Digests of what the conversation held before (part of the key), and of what this exchange added. */
  conversation?: { held?: string; added?: string };
  request: RecordedRequest;
  response: RecordedResponse;
};

export type ToolError = { message: string; type?: string; [field: string]: Json | undefined };

/** What a tool gave: an output, an error, or neither when it returned `undefined`. */
export type ToolResult = { output?: Json; error?: ToolError };

export type ToolRecording = Common &
  ToolResult & {
    kind: "tool";
    /** The key came from values that the file does not hold, so it cannot be worked out again. */
    pinned?: true;
    toolName: string;
    input?: Json;
  };

export type Recording = HttpRecording | ToolRecording;

const json = z.custom<Json>().optional();
const common = {
  respool: z.literal(FORMAT_VERSION),
  summary: z.looseObject({
    asked: z.string().optional(),
    answered: z.string().optional(),
    called: z.array(z.string()).optional(),
    model: z.string().optional(),
    tokens: z.number().optional(),
  }),
  note: z.string().optional(),
  session: z.string(),
  recordedAt: z.string().refine((text) => !Number.isNaN(Date.parse(text)), "expected a date"),
  durationMs: z.number(),
  version: z.string().optional(),
  variables: z.record(z.string(), z.array(z.string())).optional(),
  aliases: z.record(z.string(), z.string()).optional(),
};

export const requestSchema = z.looseObject({
  upstream: z.string().optional(),
  method: z.string(),
  path: z.string(),
  query: z.string().optional(),
  encoding: z.enum(["text", "base64", "multipart"]).optional(),
  body: json,
  exactIntegers: z.array(z.string()).optional(),
});

export const responseSchema = z.looseObject({
  status: z.int().min(200).max(599),
  headers: z.record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/)),
  encoding: z.literal("base64").optional(),
  body: z.array(z.string()),
  times: z.array(z.number()).optional(),
});

export const toolResultShape = {
  output: json,
  error: z.looseObject({ message: z.string(), type: z.string().optional() }).optional(),
};

const recordingSchema = z.discriminatedUnion("kind", [
  z.looseObject({
    ...common,
    kind: z.literal("http"),
    conversation: z.looseObject({ held: z.string().optional(), added: z.string().optional() }).optional(),
    request: requestSchema,
    response: responseSchema,
  }),
  z.looseObject({
    ...common,
    kind: z.literal("tool"),
    toolName: z.string(),
    input: json,
    ...toolResultShape,
  }),
]);

export function describeIssue({ issues: [issue] }: z.ZodError): string {
  return issue ? `${issue.path.join(".") || "the top level"}: ${issue.message}` : "invalid";
}

export function damagedFile(file: string, cause: string, remedy: string): RespoolError {
  return new RespoolError("damaged_file", `Cannot read ${file}: ${cause}. ${remedy}`);
}

const RESTORE = "Restore it from version control, or delete it to have it written again.";
// Twice what a request may nest, so that nothing written is ever refused.
const MAX_FILE_DEPTH = 512;

/** Reads one of our JSON files. `file` names it in errors. */
export function parseFile<T>(bytes: Uint8Array, file: string, schema: z.ZodType): T {
  const text = new TextDecoder().decode(bytes);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (/^(<{7}|>{7}) /m.test(text)) {
      throw damagedFile(file, "it holds merge conflict markers", "Keep one side whole, or delete the file.");
    }
    // The parser's own message quotes the file, which may hold a secret.
    const position = /position \d+/.exec(messageOf(error))?.[0];
    throw damagedFile(file, `it is not valid JSON${position ? ` at ${position}` : ""}`, RESTORE);
  }
  const format = asObject(value)?.respool;
  if (typeof format === "number" && format > FORMAT_VERSION) {
    const cause = `it has format ${format}, which is newer than this respool's format ${FORMAT_VERSION}`;
    throw damagedFile(file, cause, "Upgrade respool.");
  }
  if (needsSurvey(value, MAX_FILE_DEPTH) && surveyJson(text, MAX_FILE_DEPTH).tooDeep) {
    throw damagedFile(file, `it nests deeper than ${MAX_FILE_DEPTH} levels`, RESTORE);
  }
  const checked = schema.safeParse(value);
  if (!checked.success) throw damagedFile(file, describeIssue(checked.error), RESTORE);
  // The original keeps its key order, so a rewrite makes a small diff.
  return value as T;
}

export const parseRecording = (bytes: Uint8Array, file: string): Recording =>
  parseFile<Recording>(bytes, file, recordingSchema);

export function serializeRecording({ respool, summary, ...rest }: Recording): string {
  const text = JSON.stringify({ respool, summary, ...rest }, null, 2);
  // One line for the arrival times, or they would double the length of a stream's diff.
  const times = rest.kind === "http" ? text.lastIndexOf('\n    "times": [') : -1;
  if (times === -1 || times < text.lastIndexOf('\n  "response": {')) return `${text}\n`;
  return `${text.slice(0, times)}${text.slice(times).replace(/\[[\d\s.,]*\]/, (list) => list.replace(/\s/g, ""))}\n`;
}
