import { isUtf8 } from "node:buffer";
import { asObject, type Json, type JsonObject } from "../json/values.js";
import { FrameSplitter, frameData, splitFrames, withData } from "./sse.js";

export type RecordedRequest = {
  /** The name of a configured upstream, or an intercepted host's origin. Absent for the default one. */
  upstream?: string;
  method: string;
  /** The path from `/v1` on, or the whole path at a REST host. It has no query. */
  path: string;
  /** What the provider has in the place of `/v1`, such as `/v1beta` or `/openai/deployments/<name>`. It may be empty. */
  prefix?: string;
  /** The query, sorted by name and without the `?`. */
  query?: string;
  /** The headers that decide the answer, by lower-case name. */
  headers?: Record<string, string>;
  /** How to read `body` when the request was not JSON. */
  encoding?: "text" | "base64" | "multipart" | "form";
  body?: Json;
  /** The digits of integers in the body that a double cannot hold, such as a 64-bit seed, in the body's order. */
  exactIntegers?: string[];
  /** Parsing sorts property names such as `"2"`. For each schema with such names, this lists the order as written. */
  propertyOrders?: number[][];
};

export type RecordedResponse = {
  status: number;
  headers: Record<string, string>;
  encoding?: "base64";
  /** The body as one string for each JSON line or SSE frame. Joined, they give the exact bytes. */
  body: string[];
  /** For a stream, when each frame arrived, in milliseconds after the request. */
  times?: number[];
};

export interface Exchange {
  request: RecordedRequest;
  response: RecordedResponse;
}

/** The refusals that HTTP defines as errors in the request itself, which would be refused again tomorrow. */
const REQUEST_ERRORS = new Set([400, 404, 405, 406, 410, 411, 412, 413, 414, 415, 416, 417, 422, 428, 431]);

/** Tells whether a status describes the moment or the caller, and so is no answer to the request. */
export const isTransientStatus = (status: number): boolean => status >= 400 && !REQUEST_ERRORS.has(status);

export const bodyOf = (request: RecordedRequest): JsonObject => asObject(request.body) ?? {};

type HasHeaders = { headers: Record<string, string> };

export const isEventStream = ({ headers }: HasHeaders): boolean =>
  /^text\/event-stream/i.test(headers["content-type"] ?? "");

/** A stream with one JSON value on each line. */
export const isJsonLines = ({ headers }: HasHeaders): boolean =>
  /^application\/x-ndjson/i.test(headers["content-type"] ?? "");

/** Whether each entry of the body is an event, which a client acts on as it arrives. */
export const isStream = (message: HasHeaders): boolean => isEventStream(message) || isJsonLines(message);

export const splitterFor = (stream: HasHeaders): FrameSplitter =>
  new FrameSplitter(isJsonLines(stream) ? /\n/g : undefined);

/** Returns the body with each of its documents edited: each event of a stream, or else the whole. */
export function editDocuments(response: RecordedResponse, edit: (document: string) => string): string[] {
  const { body } = response;
  if (isEventStream(response)) return body.map((frame) => withData(frame, edit(frameData(frame))));
  return isJsonLines(response) ? body.map((line) => edit(line)) : splitLines(edit(body.join("")));
}

export function responseBytes(response: RecordedResponse): Buffer {
  return Buffer.from(response.body.join(""), response.encoding ?? "utf8");
}

export const splitLines = (text: string): string[] => (text ? text.split(/(?<=\n)/) : []);

export function recordedResponse(
  status: number,
  headers: Record<string, string>,
  bytes: Buffer,
): RecordedResponse {
  if (!isUtf8(bytes)) return { status, headers, encoding: "base64", body: [bytes.toString("base64")] };
  const split = isEventStream({ headers }) ? splitFrames : splitLines;
  return { status, headers, body: split(bytes.toString()) };
}

export function jsonResponse(status: number, value: Json): RecordedResponse {
  return {
    status,
    headers: { "content-type": "application/json" },
    body: splitLines(JSON.stringify(value, null, 2)),
  };
}

/** A tool's execution passes for a request with this method where one is needed, as in `sanitize`. */
export const TOOL_METHOD = "TOOL";

/** Whether an upstream is an intercepted host, whose paths are its own. A name cannot hold a colon. */
export const isOrigin = (upstream: string | undefined): upstream is string =>
  upstream?.includes(":") ?? false;

type Prefixed = Pick<RecordedRequest, "upstream" | "prefix">;

/** Whether a call goes to an intercepted host and asks no model there. */
export const isRestCall = ({ upstream, prefix }: Prefixed): boolean =>
  isOrigin(upstream) && prefix === undefined;

/** Whether a call got its dialect by its shape. Its prefix is then the host's or a gateway's own, and no provider's. */
export const isKnownByShape = ({ upstream, prefix }: Prefixed): boolean =>
  prefix !== undefined && (isOrigin(upstream) || /^\/v1(\/|$)/.test(prefix));

const withPrefix = (path: string, prefix = "/v1"): string => prefix + path.slice("/v1".length);

/** The path that the client sent, before `placeByShape` moved its start into `prefix`. */
export const pathBeforeShape = (route: Prefixed & { path: string }): string =>
  isKnownByShape(route) ? withPrefix(route.path, route.prefix) : route.path;

export function routeLabel({ method, path, prefix, upstream }: RecordedRequest): string {
  return `${method} ${isOrigin(upstream) ? upstream : ""}${prefix === undefined ? path : withPrefix(path, prefix)}`;
}

export type ReplyHeaders = Record<string, string | string[]>;

export interface LiveReply {
  status: number;
  /** The headers by lower-case name, without those that belong to one connection. */
  headers: ReplyHeaders;
  /** The body, decompressed. */
  body: AsyncIterable<Buffer> | Iterable<Buffer>;
  /** The reply came over a WebSocket, where the server may remember what it would not over HTTP. */
  overSocket?: true;
}
