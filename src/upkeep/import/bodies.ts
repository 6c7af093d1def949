import { isUtf8 } from "node:buffer";
import { RespoolError } from "../../core/errors.js";
import { decompress } from "../../core/http/decompress.js";
import { isEventStream } from "../../core/http/exchange.js";
import { parseJson } from "../../core/json/values.js";
import { compressionOf, readWithinLimit } from "./document.js";
import { headerIn, type Message } from "./interaction.js";
import { inMib, MAX_BYTES, overLimit } from "./limits.js";

const LF = 0x0a;
const WHAT = "Decompressed, its bodies are";

export interface Body {
  bytes: Buffer;
  contentType: string | undefined;
  /** False for JSON or a stream that cannot be read as such. Browsers truncate long bodies. */
  isSound: boolean;
}

const isJsonType = (type = ""): boolean => /^application\/json\s*(;|$)/i.test(type);
const isStreamType = (type = ""): boolean => isEventStream({ headers: { "content-type": type } });
const isTextType = (type = ""): boolean => isJsonType(type) || isStreamType(type);

/** Some projects strip every header from their cassettes. */
function guessType(bytes: Buffer): string | undefined {
  const start = bytes.toString("latin1", 0, 200);
  const boundary = /^--([\w'()+,./:=?-]+)\r\n/.exec(start)?.[1];
  if (boundary) return `multipart/form-data; boundary="${boundary}"`;
  if (/^\s*(event|data):/.test(start)) return "text/event-stream; charset=utf-8";
  return /^\s*[[{]/.test(start) && parseJson(bytes.toString()) ? "application/json" : undefined;
}

/** A blank line after a YAML block becomes part of it. In a stream it is no event, so it can go. */
function withoutSurplusLines(stream: Buffer): Buffer {
  let end = stream.length;
  while (stream[end - 1] === LF && stream[end - 2] === LF && stream[end - 3] === LF) end--;
  return stream.subarray(0, end);
}

/** Decodes the bodies of one file, within one limit for them all. */
export class Bodies {
  #room = MAX_BYTES;

  async decode(message: Message, stored: Buffer): Promise<Body> {
    const declared = headerIn(message, "content-type") || undefined;
    const bytes = await this.#plain(stored, headerIn(message, "content-encoding"), declared);
    this.#room -= bytes.length;
    if (this.#room < 0) throw overLimit(WHAT, inMib(MAX_BYTES));
    const contentType = declared ?? guessType(bytes);
    const isSound =
      bytes.length === 0 ||
      !isTextType(contentType) ||
      (isUtf8(bytes) && (!isJsonType(contentType) || parseJson(bytes.toString()) !== undefined));
    return { bytes: isStreamType(contentType) ? withoutSurplusLines(bytes) : bytes, contentType, isSound };
  }

  /** Recorders keep `content-encoding` over a body that they decoded, or drop it over one that they did not. */
  async #plain(bytes: Buffer, declared: string | undefined, type: string | undefined): Promise<Buffer> {
    const encoding = declared ?? (!type || isTextType(type) ? compressionOf(bytes) : undefined);
    if (!encoding || isUtf8(bytes)) return bytes;
    try {
      return await readWithinLimit(decompress([bytes], encoding), WHAT, this.#room);
    } catch (error) {
      if (error instanceof RespoolError && error.code === "bad_cassette") throw error;
      return bytes;
    }
  }
}
