// Bedrock streams binary frames. Inside respool and on disk each is an SSE frame, which a person can read and redaction
// can search, and from which the very same bytes are written again:
//
//   event: chunk                          the frame's `:event-type`
//   headers: {…}                          in the place of `event`, when the frame is no ordinary event
//   wrapper: {"bytes":"","p":"abc"}       the payload, when it only wraps the model's own event as base64
//   data: {…}                             the payload, or the event that it wraps
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import type * as Smithy from "@smithy/eventstream-codec";
import { mapValues } from "../../core/collections.js";
import type { Framing } from "../../core/dialect.js";
import { orNothing } from "../../core/errors.js";
import { type LiveReply, type RecordedResponse, responseBytes } from "../../core/http/exchange.js";
import { formatFrame, frameData, frameName, splitFrames } from "../../core/http/sse.js";
import { asObject, asString, type JsonObject, parseJson } from "../../core/json/values.js";

const WIRE_TYPE = "application/vnd.amazon.eventstream";
const STORED_TYPE = `text/event-stream; sent-as="${WIRE_TYPE}"`;

let loadedCodec: Smithy.EventStreamCodec | undefined;

function codec(): Smithy.EventStreamCodec {
  if (loadedCodec) return loadedCodec;
  const { EventStreamCodec } = createRequire(import.meta.url)("@smithy/eventstream-codec") as typeof Smithy;
  loadedCodec = new EventStreamCodec(
    (bytes) => Buffer.from(bytes).toString(),
    (text) => Buffer.from(text),
  );
  return loadedCodec;
}

const fieldOf = (frame: string, name: string): string | undefined =>
  frame
    .split("\n")
    .find((line) => line.startsWith(`${name}: `))
    ?.slice(name.length + 2);

const eventHeaders = (name = ""): JsonObject => ({
  ":event-type": name,
  ":content-type": "application/json",
  ":message-type": "event",
});

const headersOf = (frame: string): JsonObject =>
  asObject(parseJson(fieldOf(frame, "headers") ?? "")) ?? eventHeaders(frameName(frame));

function toBinary(frame: string): Buffer {
  const whole = fieldOf(frame, "base64");
  if (whole) return Buffer.from(whole, "base64");
  const data = frameData(frame);
  const wrapped = fieldOf(frame, "wrapper")?.replace('""', `"${Buffer.from(data).toString("base64")}"`);
  const headers = mapValues(headersOf(frame), (value) => ({ type: "string" as const, value: String(value) }));
  return Buffer.from(codec().encode({ headers, body: Buffer.from(wrapped ?? data) }));
}

/** Lists the ways to write a payload, the most readable first. */
function payloadLines(payload: string): string[] {
  const { bytes, p: _padding, ...others } = asObject(parseJson(payload)) ?? {};
  const plain = formatFrame(undefined, payload);
  if (typeof bytes !== "string" || Object.keys(others).length > 0) return [plain];
  const event = formatFrame(undefined, Buffer.from(bytes, "base64").toString());
  return [`wrapper: ${payload.replace(`"${bytes}"`, '""')}\n${event}`, plain];
}

/** Writes a binary frame as SSE. It throws if the frame's checksums are wrong. */
function toText(binary: Buffer): string {
  const { headers, body } = codec().decode(binary);
  const values = mapValues(headers, ({ value }) => String(value));
  const heads = [`event: ${values[":event-type"]}\n`, `headers: ${JSON.stringify(values)}\n`];
  const payloads = isUtf8(body) ? payloadLines(Buffer.from(body).toString()) : [];
  const exact = payloads
    .flatMap((payload) => heads.map((head) => head + payload))
    .find((text) => toBinary(text).equals(binary));
  return exact ?? `base64: ${binary.toString("base64")}\n\n`;
}

/** A frame starts with its length. */
const LENGTH_BYTES = 4;

function takeFrames(bytes: Buffer): { frames: string[]; rest: Buffer } {
  const frames: string[] = [];
  let rest = bytes;
  while (rest.length >= LENGTH_BYTES && rest.length >= rest.readUInt32BE()) {
    frames.push(toText(rest.subarray(0, rest.readUInt32BE())));
    rest = rest.subarray(rest.readUInt32BE());
  }
  return { frames, rest };
}

async function* textOf(body: LiveReply["body"]): AsyncGenerator<Buffer> {
  let pending: Buffer = Buffer.alloc(0);
  for await (const chunk of body) {
    const { frames, rest } = takeFrames(Buffer.concat([pending, chunk]));
    pending = rest;
    if (frames.length > 0) yield Buffer.from(frames.join(""));
  }
  if (pending.length > 0) throw new Error("it ended inside a frame");
}

export const binaryFrames: Framing = {
  wireType: WIRE_TYPE,
  storedType: STORED_TYPE,
  toText: textOf,
  toWire: (text) => Buffer.concat(splitFrames(text.toString()).map(toBinary)),
};

export const framedResponse = (frames: string[]): RecordedResponse => ({
  status: 200,
  headers: { "content-type": STORED_TYPE },
  body: frames,
});

/** A frame of `invoke-with-response-stream`, around the frame that the model's own API would send. */
export const chunkFrame = (own: string): string =>
  `event: chunk\nwrapper: {"bytes":""}\n${formatFrame(undefined, frameData(own))}`;

/** The kind of the exception or the error that a frame reports, if it reports one. */
export function exceptionIn(frame: string): string | undefined {
  if (!frame.startsWith("headers: ")) return undefined;
  const headers = headersOf(frame);
  return asString(headers[":exception-type"] ?? headers[":error-code"]);
}

export const eventName = (frame: string): string | undefined => asString(headersOf(frame)[":event-type"]);

/** Turns a stream that release 0.2 stored as raw bytes into SSE frames. A damaged stream gives no frames. */
export function readable(response: RecordedResponse): RecordedResponse {
  if (!response.headers["content-type"]?.startsWith(WIRE_TYPE)) return response;
  return framedResponse(orNothing(() => takeFrames(responseBytes(response)).frames) ?? []);
}
