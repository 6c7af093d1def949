import { isUtf8 } from "node:buffer";
import type { Json } from "./json.js";
import { splitFrames } from "./sse.js";

export type RecordedRequest = {
  /** The name of a configured upstream. Absent for the default one. */
  upstream?: string;
  method: string;
  /** From `/v1` on, without the query. */
  path: string;
  /** Sorted by name, without the `?`. */
  query?: string;
  /** How to read `body` when the request was not JSON. */
  encoding?: "text" | "base64" | "multipart";
  body?: Json;
  /** The digits of integers in the body that a double cannot hold, such as a 64-bit seed. */
  exactIntegers?: string[];
};

export type RecordedResponse = {
  status: number;
  headers: Record<string, string>;
  encoding?: "base64";
  /** Joins to the exact bytes: one string per JSON line or SSE frame. */
  body: string[];
  /** For a stream, when each frame arrived, in milliseconds after the request. */
  times?: number[];
};

type HasHeaders = { headers: Record<string, string> };

export const isEventStream = ({ headers }: HasHeaders): boolean =>
  /^text\/event-stream/i.test(headers["content-type"] ?? "");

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
