import { isUtf8 } from "node:buffer";
import { buffer } from "node:stream/consumers";
import { isCredential, isCredentialName } from "../credentials.js";
import type { Dialect } from "../dialect.js";
import { messageOf, RespoolError } from "../errors.js";
import { lostInParsing, MAX_JSON_DEPTH, needsSurvey, nestsDeeper } from "../json/text.js";
import { type Json, type JsonObject, parseJson } from "../json/values.js";
import { isOrigin, isRestCall, type RecordedRequest } from "./exchange.js";

export const MAX_BODY_BYTES = 256 * 1024 * 1024;
export function tooLarge(what = "The request body"): RespoolError {
  const limit = `${MAX_BODY_BYTES / 1024 / 1024} MiB`;
  return new RespoolError(
    "too_large",
    `${what} is over respool's limit of ${limit}. Send less in one request.`,
    413,
  );
}

/** Reads all the chunks, but throws the refusal as soon as they hold more than `maxBytes`. */
export async function gather(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  refusal: () => Error,
  maxBytes = MAX_BODY_BYTES,
): Promise<Buffer[]> {
  const kept: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > maxBytes) throw refusal();
    kept.push(chunk);
  }
  return kept;
}

/**
 * Sorts a query and drops its credentials. At a REST host, a parameter such as `key` may say what to fetch,
 * so it is left for redaction, which knows the secrets.
 */
function sortedQuery(query: string, isRest: boolean): string | undefined {
  const isLeftOut = isRest ? isCredentialName : isCredential;
  const sorted = new URLSearchParams(
    [...new URLSearchParams(query)].filter(([name, value]) => !isLeftOut(name, value)),
  );
  sorted.sort();
  return sorted.toString() || undefined;
}

/** Decodes a form into an object, so that its boundaries do not count and `ignore` can name a field. */
async function decodeMultipart(contentType: string, bytes: Buffer): Promise<JsonObject> {
  const { Busboy } = await import("@fastify/busboy");
  const parts: Promise<[string, Json]>[] = [];
  const form = new Busboy({
    headers: { "content-type": contentType },
    preservePath: true,
    isPartAFile: () => true,
  });
  await new Promise((resolve, reject) => {
    form.on("file", (name, stream, filename, _transferEncoding, type) => {
      const part = buffer(stream).then((content): [string, Json] => {
        if (!isUtf8(content)) return [name, { filename, type, base64: content.toString("base64") }];
        return [name, filename ? { filename, type, text: content.toString() } : content.toString()];
      });
      part.catch(reject);
      parts.push(part);
    });
    form.on("finish", resolve).on("error", reject).end(bytes);
  });
  return formAsObject(await Promise.all(parts));
}

function formAsObject(parts: Iterable<[string, Json]>): JsonObject {
  const fields = new Map<string, Json[]>();
  for (const [name, value] of parts) fields.set(name, [...(fields.get(name) ?? []), value]);
  return Object.fromEntries(
    [...fields].map(([name, values]) => [name, values.length > 1 ? values : values[0]]),
  );
}

const SMALL_TEXT = 1024 * 1024;

export type DecodedBody = Pick<RecordedRequest, "encoding" | "body" | "exactIntegers" | "propertyOrders">;

export function decodeText(text: string): DecodedBody {
  // A large text is measured first, since parsing one that nests too deep would take long.
  const parsed = text.length < SMALL_TEXT ? parseJson(text) : undefined;
  if (parsed !== undefined && !needsSurvey(parsed, MAX_JSON_DEPTH)) return { body: parsed };
  if (/^\s*[[{]/.test(text) && nestsDeeper(text, MAX_JSON_DEPTH)) {
    throw new RespoolError(
      "too_deep",
      `The request nests deeper than respool's limit of ${MAX_JSON_DEPTH} levels. Flatten it.`,
    );
  }
  const body = parsed ?? parseJson(text);
  if (body === undefined) return { encoding: "text", body: text };
  return needsSurvey(body, MAX_JSON_DEPTH) ? { body, ...lostInParsing(text, body) } : { body };
}

export type RequestHeaders = Readonly<Record<string, string | string[] | undefined>>;

/** Picks the headers that decide the answer, and gives each one spelling. */
export function decidingHeaders(
  headers: RequestHeaders,
  { key: { featureHeaders, transportFeature, countedHeader } }: Dialect,
): RecordedRequest["headers"] {
  let deciding: RecordedRequest["headers"] = headers.range ? { range: `${headers.range}` } : undefined;
  for (const name of featureHeaders ?? []) {
    if (!headers[name]) continue;
    const features = `${headers[name]}`
      .split(",")
      .map((feature) => feature.trim())
      .filter((feature) => feature && !transportFeature?.test(feature));
    if (features.length > 0) deciding = { ...deciding, [name]: [...new Set(features)].sort().join(", ") };
  }
  for (const [name, value = ""] of countedHeader ? Object.entries(headers) : []) {
    const counted = countedHeader?.(name, `${value}`);
    if (counted !== undefined) deciding = { ...deciding, [name]: counted };
  }
  return deciding;
}

export interface WireRequest {
  upstream?: string;
  prefix?: string;
  method: string;
  /** From `/v1` on, with the query. */
  target: string;
  contentType?: string;
  /** The body, already decompressed. */
  bytes: Buffer;
}

export async function decodeRequest({
  upstream,
  prefix,
  method,
  target,
  contentType = "",
  bytes,
}: WireRequest): Promise<RecordedRequest> {
  const [path = "", query] = target.split(/\?(.*)/s);
  const address = {
    upstream,
    method,
    path,
    prefix,
    query: query ? sortedQuery(query, isRestCall({ upstream, prefix })) : undefined,
  };
  if (bytes.length === 0) return address;
  if (/^multipart\/form-data/i.test(contentType)) {
    const body = await decodeMultipart(contentType, bytes).catch((error: unknown) => {
      throw new RespoolError(
        "bad_body",
        `The multipart body is malformed (${messageOf(error)}). Check its boundary.`,
      );
    });
    return { ...address, encoding: "multipart", body };
  }
  if (!isUtf8(bytes)) return { ...address, encoding: "base64", body: bytes.toString("base64") };
  const text = bytes.toString();
  // curl gives this type to any body, so a body counts as a form only if reading it as fields loses nothing.
  const isForm =
    isOrigin(upstream) &&
    /^application\/x-www-form-urlencoded/i.test(contentType) &&
    /^[\w.%[\]-]+=/.test(text);
  const fields = isForm ? [...new URLSearchParams(text)] : undefined;
  if (fields && !fields.join().includes("\uFFFD"))
    return { ...address, encoding: "form", body: formAsObject(fields) };
  return { ...address, ...decodeText(text) };
}
