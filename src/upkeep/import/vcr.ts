import { unzipSync } from "node:zlib";
import { asObject, asString, isObject } from "../../core/json/values.js";
import {
  headerIn,
  headersFrom,
  type Interaction,
  isForm,
  type Message,
  required,
  statusFrom,
  timeFrom,
} from "./interaction.js";
import { inMib, MAX_BYTES, overLimit } from "./limits.js";

// vcrpy, pydantic-ai, Ruby, Go and R differ field by field and version by version, so one reader takes every spelling.

type Fields = Record<string, unknown>;

const bytesOf = (value: unknown): Buffer | undefined =>
  typeof value === "string" ? Buffer.from(value) : Buffer.isBuffer(value) ? value : undefined;

/** As `JSON.stringify`, but an integer too long for a double keeps its digits. */
function jsonText(value: unknown): string {
  if (typeof value === "bigint") return `${value}`;
  if (Array.isArray(value)) return `[${value.map(jsonText).join(",")}]`;
  if (Buffer.isBuffer(value)) return JSON.stringify(value.toString());
  if (!isObject(value)) return JSON.stringify(value);
  const fields = Object.entries(value).map(([key, entry]) => `${JSON.stringify(key)}:${jsonText(entry)}`);
  return `{${fields.join(",")}}`;
}

function unzip(base64: string): Buffer | undefined {
  try {
    return unzipSync(Buffer.from(base64, "base64"), { maxOutputLength: MAX_BYTES });
  } catch (error) {
    if (error instanceof RangeError) throw overLimit("Decompressed, its bodies are", inMib(MAX_BYTES));
    return undefined;
  }
}

function bodyOf({ body, content, parsed_body }: Fields): Buffer | undefined {
  if (parsed_body != null) return Buffer.from(jsonText(parsed_body));
  // `content` is from vcrpy's httpx support before version 6.
  const given = body ?? content ?? "";
  if (!isObject(given) || Buffer.isBuffer(given)) return bytesOf(given);
  const { string, base64_string, raw_gzip, state, file, on_disk, fields } = given;
  // R keeps downloads in other files, and forms as a list that names their files.
  if (on_disk || fields || file === true || file === "yes") return undefined;
  if (typeof raw_gzip === "string") return unzip(raw_gzip);
  if (typeof base64_string === "string") return Buffer.from(base64_string, "base64");
  // `state` is a pickled BytesIO.
  return bytesOf(Array.isArray(state) ? state[0] : (string ?? ""));
}

function messageFrom(fields: Fields): Message {
  const headers = headersFrom(fields.headers);
  const body = bodyOf(fields);
  // Some projects write a binary body as bare base64. A form shows it, since it would start with its boundary.
  const isEncoded = isForm({ headers }) && body?.toString("latin1", 0, 2) === "LS";
  return { headers, body: isEncoded ? Buffer.from(String(body), "base64") : body };
}

/** vcrpy wraps the bytes of a request in a mapping that has no other names than these. */
const WRAPPER_FIELDS = ["string", "base64_string", "encoding"];

/** For aiohttp, vcrpy stores the value that the app gave as `json=` or `data=`, and not the bytes that were sent. */
function isUnsentValue(body: unknown): body is object {
  if (Array.isArray(body)) return true;
  if (!isObject(body) || Buffer.isBuffer(body)) return false;
  const isBytesIo = Array.isArray(body.state) && Buffer.isBuffer(body.state[0]);
  const names = Object.keys(body);
  return !isBytesIo && (names.length === 0 || names.some((name) => !WRAPPER_FIELDS.includes(name)));
}

function vcrpyRequestFrom(fields: Fields): Message {
  const { body } = fields;
  if (!isUnsentValue(body)) return messageFrom(fields);
  const headers = headersFrom(fields.headers);
  // `_fields` is of aiohttp's FormData. The bytes of a form cannot be worked out from its values.
  const isJson = /json/i.test(headerIn({ headers }, "content-type") ?? "json") && !("_fields" in body);
  return { headers, body: isJson ? Buffer.from(jsonText(body)) : undefined };
}

const UNIT_MS: Record<string, number> = { h: 3.6e6, m: 6e4, s: 1e3, ms: 1, µs: 1e-3, us: 1e-3, ns: 1e-6 };

/** Go writes `1m2.5s`, or nanoseconds. */
function goDuration(duration: unknown): number | undefined {
  if (typeof duration === "number") return duration / 1e6;
  const parts = [...(asString(duration)?.slice(0, 40) ?? "").matchAll(/(\d+(?:\.\d+)?)([nµum]?s|m|h)/g)];
  if (parts.length === 0) return undefined;
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}

/** One at a time, so that only one entry's bodies are expanded at once. Go has vcrpy's layout, and R has Ruby's. */
export function* vcrInteractions(entries: unknown[], layout: "vcrpy" | "ruby"): Generator<Interaction> {
  for (const [index, entry] of entries.entries()) {
    const number = index + 1;
    const fields: Fields = asObject(entry) ?? {};
    const request = required(asObject(fields.request), number, "request");
    const response = required(asObject(fields.response), number, "response");
    const status = asObject(response.status);
    const code = response.code ?? response.status_code ?? status?.code ?? status?.status_code;
    const reply = messageFrom(response);
    yield {
      number,
      // Old Ruby cassettes write the method as a symbol.
      method: required(asString(request.method), number, "method").replace(/^:/, "").toUpperCase(),
      url: required(asString(request.uri ?? request.url), number, "URL"),
      request: layout === "vcrpy" ? vcrpyRequestFrom(request) : messageFrom(request),
      status: required(statusFrom(code ?? response.status), number, "status"),
      response: reply,
      startedAt: timeFrom(headerIn(reply, "date")) ?? timeFrom(fields.recorded_at),
      durationMs: goDuration(response.duration),
    };
  }
}
