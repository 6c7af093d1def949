// Whether a reply may be stored. A stored error is only provisional (see errors.ts), so its wording matters little here.

import type { ReplyOutcome } from "../core/dialect.js";
import {
  isEventStream,
  isTransientStatus,
  type RecordedRequest,
  type RecordedResponse,
  responseBytes,
} from "../core/http/exchange.js";
import { frameEvent, frameName, splitFrames } from "../core/http/sse.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  isObject,
  type Json,
  type JsonObject,
  parseJson,
} from "../core/json/values.js";
import { namesOutage } from "./outage.js";

/** An error inside a reply has no status, so its code or type must tell that the request is to blame. */
const REQUEST_CODE =
  /invalid|unsupported|bad.?request|not.?found|too.?(large|small|long)|context.?length|policy|content.?filter|parse|empty/i;

const isStatus = (value: number): boolean => value >= 400 && value < 600;

const codesOf = ({ code, type, status }: JsonObject): string => [code, type, status].map(asString).join(" ");

const statedStatus = (error: JsonObject, holder: JsonObject): number | undefined =>
  [holder.status, error.status, error.code]
    .map((value) => asNumber(value) ?? Number(asString(value)))
    .find(isStatus);

/** The HTTP status that an error inside a reply stands for. Unless it blames the request, it is the server's. */
export function statusOfError(error: JsonObject, holder: JsonObject): number {
  const stated = statedStatus(error, holder);
  if (stated) return stated;
  if (namesOutage(codesOf(error))) return /rate.?limit|quota/i.test(codesOf(error)) ? 429 : 500;
  return REQUEST_CODE.test(codesOf(error)) ? 400 : 500;
}

function asError(value: Json | undefined): JsonObject | undefined {
  if (typeof value === "string") return value ? { message: value } : undefined;
  if (value === true) return {};
  // A job that went well may have an error with every field null.
  return isObject(value) && Object.values(value).some(Boolean) ? value : undefined;
}

/** Why a reply, or an event with the name `name`, failed. Nothing when it did not. */
export function errorIn(holder: JsonObject, name = asString(holder.type) ?? ""): JsonObject | undefined {
  // A tool call that failed is a part of the answer.
  if (holder.item_id !== undefined || holder.call_id !== undefined || holder.type === "mcp_call")
    return undefined;
  const subject = asObject(holder.response) ?? holder;
  const choices = asObjects(holder.choices);
  const stated = [
    holder.error,
    subject.error,
    asObjects(holder.errors)[0],
    ...choices.map(({ error }) => error),
  ];
  const error = stated.map(asError).find(Boolean);
  if (error) return error;
  if (/(^|\.)error$/.test(name) || holder.object === "error") return holder;
  const hasFailed =
    subject.status === "failed" ||
    /\.failed$|\.run\.expired$/.test(name) ||
    choices.some(({ finish_reason }) => /error|resource/.test(asString(finish_reason) ?? ""));
  return hasFailed ? (asError(subject.last_error) ?? {}) : undefined;
}

/** What a dialect knows of its replies. */
export interface ReplyShape {
  isWholeStream(frames: string[], request?: RecordedRequest): boolean;
  /** A success is JSON or a stream, so anything else came from something in between, such as a login page. */
  isAlwaysJson?: boolean;
  /** Whether a plain success holds what was asked for. */
  holdsAnswer?(reply: JsonObject): boolean;
  /** It may be a web page. Elsewhere a page comes from something in between, such as a tunnel that is offline. */
  mayBePage?: boolean;
  /** An error in a success is no answer, whatever it blames, unless it is the state of an object with an id. */
  distrustsErrors?: boolean;
  /** An error in a plain reply, or a 409, may be the very thing asked about, such as a build that failed. */
  errorsMayBeData?: boolean;
}

function isTransientError(holder: JsonObject, shape: ReplyShape, name?: string): boolean {
  const error = errorIn(holder, name);
  if (!error) return false;
  if (shape.distrustsErrors && !(holder.id && holder.object)) return true;
  return isTransientStatus(statusOfError(error, holder));
}

/** REST hosts often say in a code, or in words, what others say with a 401, a 402 or a 500. */
const NOT_THE_REQUEST =
  /auth(?!or\b)|token|api.?key|permission|billing|payment|internal|server.?error|\blocked/i;
const NOT_THE_REQUEST_IN_WORDS =
  /server error|try again later|billing|credit balance|(invalid|incorrect|expired) (api.key|token)|api.key (is )?(not valid|invalid|expired)/i;

/** Whether a reply describes something, such as a job, whose error is then a part of the data. */
function isRecord(holder: JsonObject, request: RecordedRequest | undefined): boolean {
  const isNamed = request?.method === "GET" || Object.keys(holder).some((name) => /_id$|Id$/.test(name));
  return (
    !holder.jsonrpc && (holder.id !== undefined || (isNamed && (holder.status ?? holder.state) === "failed"))
  );
}

/** A REST host may also say with a flag, or in a field of its own, that a 200 is a failure. */
function flaggedError(holder: JsonObject): JsonObject | undefined {
  const message = asString(holder.error_message);
  if (message) return { ...holder, message };
  return holder.ok === false || holder.success === false ? holder : undefined;
}

/** A REST host's error is asked again only for a read, so one that will pass must not be stored. */
function judgeRestError(status: number, error: JsonObject, holder: JsonObject): ReplyOutcome {
  const message = asString(error.message ?? error.detail) ?? "";
  // In a 200, a code such as `invalid_auth` often stands in the place of the message.
  const bareCode = status < 400 && !/\s/.test(message) ? message : "";
  const codes = [codesOf(error), codesOf(asObject(error.extensions) ?? {}), bareCode].join(" ");
  const stated = statedStatus(error, holder) ?? status;
  const willPass =
    namesOutage(`${message}\n${codes}`) ||
    NOT_THE_REQUEST.test(codes) ||
    NOT_THE_REQUEST_IN_WORDS.test(message) ||
    (stated !== status && isTransientStatus(stated));
  return willPass ? "transient" : "answer";
}

/** Spares parsing the deltas, which are nearly all of a stream. */
const MAY_HAVE_FAILED = /error|failed|expired|resource/;

function judgeStream(frames: string[], shape: ReplyShape, request?: RecordedRequest): ReplyOutcome {
  const isTransient = (frame: string): boolean => {
    const event = frameEvent(frame);
    const name = asString(event?.type) ?? frameName(frame);
    return isTransientError(event ?? {}, shape, name);
  };
  if (frames.some((frame) => MAY_HAVE_FAILED.test(frame) && isTransient(frame))) return "transient";
  return shape.isWholeStream(frames, request) ? "answer" : "cut";
}

/** The value of a JSON text, or the last of one value a line. Nothing when the text is neither. */
function lastValue(text: string): Json | undefined {
  const whole = parseJson(text);
  if (whole !== undefined) return whole;
  const lines = text.split("\n").filter((line) => line.trim());
  return lines.every((line) => parseJson(line) !== undefined) ? parseJson(lines.at(-1) ?? "") : undefined;
}

const asksForRetry = ({ headers }: RecordedResponse): boolean =>
  headers["x-should-retry"] === "true" || "retry-after" in headers || "retry-after-ms" in headers;

/** A gateway may wrap a 429 in a 400, and a socket that has been open too long is refused with one. */
const hasCodeOfOutage = (error: JsonObject): boolean =>
  isTransientStatus(statedStatus(error, {}) ?? 400) || namesOutage(codesOf(error));

/** Some servers ignore `stream`, and send the whole answer at once. */
const standsForStream = ({ choices, output, content, data }: JsonObject): boolean =>
  Boolean(choices ?? output ?? content ?? data);

const DOWNLOAD = /\/content$|:download$/;

export function judgeReply(
  response: RecordedResponse,
  request: RecordedRequest | undefined,
  shape: ReplyShape,
): ReplyOutcome {
  const { status, headers, encoding, body } = response;
  if (isTransientStatus(status) && !(status === 409 && shape.errorsMayBeData)) return "transient";
  const needsNoBody = (status > 200 && status < 400) || /^(HEAD|DELETE)$/.test(request?.method ?? "");
  if (body.length === 0 && needsNoBody) return "answer";

  const type = headers["content-type"] ?? "";
  const isJson = /^[^;]*jsonl?\b/i.test(type);
  const mustBeJson = status < 400 && shape.isAlwaysJson;
  const isDownload = status < 400 && (!request || DOWNLOAD.test(request.path));
  if (/^text\/html/i.test(type) && status >= 400 && !shape.mayBePage) return "transient";
  if (/^text\/html/i.test(type) && !mustBeJson && !shape.mayBePage && !isDownload) return "cut";
  if (/^(audio|image|video)\//i.test(type) && !isDownload && !body.some(Boolean)) return "cut";
  // A file that is downloaded may hold anything.
  if (status < 400 && type && !isJson && !mustBeJson && !isEventStream(response)) return "answer";

  const text = (encoding ? responseBytes(response).toString() : body.join("")).replace(/^\uFEFF/, "");
  if (status < 400 && (isEventStream(response) || /^(event|data):/.test(text)))
    return judgeStream(isEventStream(response) && !encoding ? body : splitFrames(text), shape, request);

  const value = lastValue(text);
  if (value === undefined && (isJson || mustBeJson)) return "cut";
  // A stream may also come as one list, which an error ends.
  const holder = asObject(Array.isArray(value) ? value.at(-1) : value);
  // The API itself would have said in JSON what it did not find.
  if (status === 404 && shape.isAlwaysJson && !holder) return "transient";
  if (status >= 400 && asksForRetry(response)) return "transient";
  const error = holder && (errorIn(holder) ?? (shape.errorsMayBeData ? flaggedError(holder) : undefined));
  if (shape.errorsMayBeData && (status >= 400 || (error && !isRecord(holder, request))))
    return judgeRestError(status, error ?? holder ?? { message: text }, holder ?? {});
  if (status >= 400) return error && hasCodeOfOutage(error) ? "transient" : "answer";
  if (shape.errorsMayBeData) return "answer";
  const isListed = Array.isArray(value) && holder?.id !== undefined;
  if (error) return !isListed && isTransientError(holder, shape) ? "transient" : "answer";
  if (mustBeJson && asObject(request?.body)?.stream === true && !standsForStream(holder ?? {})) return "cut";
  if (!mustBeJson || needsNoBody) return "answer";
  return holder && Object.keys(holder).length > 0 && shape.holdsAnswer?.(holder) !== false ? "answer" : "cut";
}
