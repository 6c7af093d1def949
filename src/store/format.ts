import * as z from "zod";
import { describeIssue, messageOf, RespoolError } from "../core/errors.js";
import { needsSurvey, nestsDeeper } from "../core/json/text.js";
import { asObject } from "../core/json/values.js";
import { endsWithQuestions } from "../core/questions.js";
import {
  FORMAT_VERSION,
  httpRecordingSchema,
  type Recording,
  toolRecordingSchema,
} from "../core/recording.js";
import { utf8Text } from "../core/utf8.js";

/**
 * Release 0.2 refuses files of this format, so only the two kinds that it would misread have it. Its `rekey` would make
 * a captured call replay, and it would serve an MCP recording that ends with questions as an empty result.
 * Both kinds are keyed as in format 2, so they count as format 2 once they are read.
 */
const NEWEST_FORMAT = 3;

const needsNewestFormat = (recording: Recording): boolean =>
  recording.kind === "tool" && endsWithQuestions(recording);

const anyFormat = { respool: z.literal([1, FORMAT_VERSION, NEWEST_FORMAT]) };

const recordingSchema = z.discriminatedUnion("kind", [
  httpRecordingSchema.extend(anyFormat),
  toolRecordingSchema.extend(anyFormat),
]);

/** A file's name as errors show it. A function is called only when there is an error. */
type Shown = string | (() => string);

export function damagedFile(file: Shown, cause: string, remedy: string): RespoolError {
  const shown = typeof file === "string" ? file : file();
  return new RespoolError("damaged_file", `Cannot read ${shown}: ${cause}. ${remedy}`);
}

export const holdsConflictMarkers = (text: string): boolean => /^(<{7}|>{7}) /m.test(text);

const RESTORE = "Restore it from version control, or delete it to have it written again.";
// Twice what a request may nest, so that nothing written is ever refused.
const MAX_FILE_DEPTH = 512;

const newerFormat = (file: Shown, format: number, known: number): RespoolError =>
  damagedFile(
    file,
    `it has format ${format}, which is newer than this respool's format ${known}`,
    "Upgrade respool.",
  );

/** Reads one of our JSON files. `newest` is the latest format of its kind. */
export function parseFile<T>(bytes: Uint8Array, file: Shown, schema: z.ZodType, newest = 1): T {
  const text = utf8Text(bytes, () =>
    damagedFile(file, "it is not UTF-8 text", "Save it as UTF-8, or restore it from version control."),
  );
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (holdsConflictMarkers(text)) {
      throw damagedFile(file, "it holds merge conflict markers", "Keep one side whole, or delete the file.");
    }
    // The parser's own message quotes the file, which may hold a secret.
    const position = /position \d+/.exec(messageOf(error))?.[0];
    throw damagedFile(file, `it is not valid JSON${position ? ` at ${position}` : ""}`, RESTORE);
  }
  const format = asObject(value)?.respool;
  if (typeof format === "number" && format > newest) throw newerFormat(file, format, newest);
  if (needsSurvey(value, MAX_FILE_DEPTH) && nestsDeeper(text, MAX_FILE_DEPTH)) {
    throw damagedFile(file, `it nests deeper than ${MAX_FILE_DEPTH} levels`, RESTORE);
  }
  const { error } = schema.safeParse(value);
  if (error) throw damagedFile(file, describeIssue(error), RESTORE);
  // The original keeps the fields that the schema does not know, and its key order, so a rewrite makes a small diff.
  return value as T;
}

const parseAnyRecording = (bytes: Uint8Array, file: Shown): Recording & { listed?: string } =>
  parseFile(bytes, file, recordingSchema, NEWEST_FORMAT);

export function parseRecording(bytes: Uint8Array, file: Shown): Recording {
  const recording = parseAnyRecording(bytes, file);
  if (recording.respool <= FORMAT_VERSION) return recording;
  if (needsNewestFormat(recording)) return { ...recording, respool: FORMAT_VERSION };
  throw newerFormat(file, NEWEST_FORMAT, FORMAT_VERSION);
}

export function parseCaptured(bytes: Uint8Array, file: Shown): Recording {
  const { listed: _, ...recording } = parseAnyRecording(bytes, file);
  return { ...recording, respool: FORMAT_VERSION };
}

/** `listed` comes first, so that a long session can be listed from the first bytes of its files. */
export const serializeCaptured = (recording: Recording, listed: string | undefined): string =>
  serializeRecording(recording, { respool: NEWEST_FORMAT, listed });

export const listedIn = (head: Buffer): string | undefined =>
  /"listed": "([^"]*)"/.exec(head.toString("latin1"))?.[1];

export const HEAD_BYTES = 256;

/** The format comes first in a file, so its first bytes tell. */
export function formatIn(head: Buffer): number | undefined {
  const digits = /^\uFEFF?\s*\{\s*"respool"\s*:\s*(\d+)\s*,/.exec(head.toString())?.[1];
  return digits ? Number(digits) : undefined;
}

/** The fields of `head` come first, and win. */
export function serializeRecording(recording: Recording, head?: object): string {
  const { respool, summary, ...rest } = recording;
  const format = needsNewestFormat(recording) ? NEWEST_FORMAT : respool;
  const text = JSON.stringify({ respool: format, ...head, summary, ...rest }, null, 2);
  // One line for the arrival times, or they would double the length of a stream's diff.
  const times = rest.kind === "http" ? text.lastIndexOf('\n    "times": [') : -1;
  if (times === -1 || times < text.lastIndexOf('\n  "response": {')) return `${text}\n`;
  return `${text.slice(0, times)}${text.slice(times).replace(/\[[\d\s.,]*\]/, (list) => list.replace(/\s/g, ""))}\n`;
}

export interface Damage {
  file: string;
  problem: string;
}

export const isDamage = (value: object): value is Damage => "problem" in value;

/** Turns a file that cannot be read into a value, so that it hides nothing else. */
export function orDamage<T>(file: string, read: () => T): T | Damage {
  try {
    return read();
  } catch (error) {
    if (error instanceof RespoolError) return { file, problem: error.message };
    throw error;
  }
}

export function ifSound<T extends object>(read: () => T | undefined): T | undefined {
  const value = orDamage("", read);
  return value && isDamage(value) ? undefined : value;
}
