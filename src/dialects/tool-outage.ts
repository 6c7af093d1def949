// Whether a tool's failure is an outage. Its type, code and status are asked first, since its words may be about anything.

import { asNumber, asObject, asObjects, asString, type Json, type JsonObject } from "../core/json/values.js";
import { namesOutage } from "./outage.js";

/** The types and codes of the usual clients that do not spell out what went wrong. */
const OUTAGE_NAME =
  /^((Abort|Read|Write|Proxy|Protocol|RemoteProtocol|ChunkedEncoding|Socket|BrokenPipe)Error|IncompleteRead|ABORT_ERR|ERR_(NETWORK|CANCELED)|SQLITE_BUSY|53300|57P03)$/;

/** What those clients say, for a failure that has lost all but its message. */
const OUTAGE_MESSAGE =
  /connection attempts failed|operation was aborted|too many clients|database is locked|database system is starting up/i;
const STATUS_IN_MESSAGE =
  /\b(?:status(?: code)?|HTTP(?: error)?|error code)\W{0,3}([45]\d\d)\b|\b([45]\d\d) (?:Unauthorized|Internal Server|Client Error|Server Error)/i;

/** A refused credential is a part of the set-up, and the call then had no effect. */
const isOutageStatus = (status: number): boolean => [401, 408, 429].includes(status) || status >= 500;

/** Some APIs tell of a limit with one of these, so the words decide. */
const VAGUE_STATUSES = [400, 403];

function statusOf({ status, statusCode, status_code, code, message }: JsonObject): number | undefined {
  const [, ...inMessage] = STATUS_IN_MESSAGE.exec(asString(message) ?? "") ?? [];
  return [status, statusCode, status_code, code, ...inMessage]
    .map((value) => asNumber(value) ?? Number(asString(value)))
    .find((value) => value >= 400 && value < 600);
}

export function isOutage(failure: JsonObject): boolean {
  const error = { ...asObject(failure.thrown), ...failure, ...asObject(failure.fields) };
  const chain = [error, ...asObjects(failure.causes)];
  const names = [failure, ...chain].flatMap(({ type, code, status }) =>
    [type, code, status].flatMap((name) => asString(name) ?? []),
  );
  if (names.some((name) => OUTAGE_NAME.test(name) || namesOutage(name))) return true;
  const status = chain.map(statusOf).find(Boolean);
  if (status && !VAGUE_STATUSES.includes(status)) return isOutageStatus(status);
  const message = asString(failure.message) ?? "";
  return namesOutage(message) || OUTAGE_MESSAGE.test(message);
}

const ERROR_FIELD = /^(error|ok|success|status|status_?code|code|type|message|detail)$/i;

/** The failure that a tool returned instead of throwing it. A result that holds anything else is data. */
export function returnedFailure(output: Json | undefined): JsonObject | undefined {
  if (typeof output === "string")
    return /^\w*(error|exception): .*\s*$/i.test(output) ? { message: output } : undefined;
  const result = asObject(output);
  if (!result || !(result.error || result.ok === false || result.success === false)) return undefined;
  if (!Object.keys(result).every((name) => ERROR_FIELD.test(name))) return undefined;
  const failure = { ...result, ...asObject(result.error) };
  const words = [failure.error, failure.message, failure.detail].flatMap((text) => asString(text) ?? []);
  return { ...failure, message: words.join("\n") };
}
