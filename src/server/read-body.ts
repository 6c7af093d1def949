import { createCipheriv, hash, randomBytes } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { messageOf, RespoolError } from "../core/errors.js";
import { decompress } from "../core/http/decompress.js";
import { gather, MAX_BODY_BYTES, tooLarge } from "../core/http/request.js";
import { headerOf } from "./address.js";

// Events, not an iterator: leaving an iterator early destroys the socket before the 413 is sent.
// A body over the limit gives nothing, and is put back into the request.
function receive(request: IncomingMessage): Promise<Buffer[] | undefined> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) return resolve(undefined);
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", function keep(chunk: Buffer) {
      size += chunk.length;
      chunks.push(chunk);
      if (size <= MAX_BODY_BYTES) return;
      request.off("data", keep).pause();
      for (const kept of chunks.splice(0).reverse()) request.unshift(kept);
      resolve(undefined);
    });
    request.on("end", () => resolve(chunks));
    request.on("error", reject);
  });
}

async function inflate(compressed: Buffer[], encoding: string): Promise<Buffer[]> {
  try {
    const inflated = decompress([Buffer.concat(compressed)], encoding);
    return await gather(inflated, () => tooLarge("The decompressed request body"));
  } catch (error) {
    if (error instanceof RespoolError) throw error;
    throw new RespoolError(
      "bad_body",
      `The body is not valid ${encoding} data (${messageOf(error)}). Check content-encoding.`,
    );
  }
}

/** The request's body, decompressed and within the limit. It is left in chunks, since most replays never need it whole. */
export async function readBody(request: IncomingMessage): Promise<Buffer[]> {
  const encoding = headerOf(request, "content-encoding");
  const chunks = await receive(request);
  if (chunks) return encoding && chunks.length > 0 ? inflate(chunks, encoding) : chunks;
  // A client may read no reply until it has sent all of its request.
  request.resume();
  throw tooLarge();
}

/** A request's body, in chunks. With `encoding`, it is still compressed. */
export interface Body {
  chunks: Buffer[];
  encoding?: string;
  /** A body that is too large to hold has no chunks, and can only be passed on. */
  unread?: IncomingMessage;
}

/** As `readBody`, but a body that cannot be held or decompressed is kept as it came, for the upstream to judge. */
export async function readAnyBody(request: IncomingMessage): Promise<Body> {
  const encoding = headerOf(request, "content-encoding");
  const chunks = await receive(request);
  if (!chunks) return { chunks: [], encoding, unread: request };
  if (!encoding || chunks.length === 0) return { chunks };
  return inflate(chunks, encoding).then(
    (inflated) => ({ chunks: inflated }),
    () => ({ chunks, encoding }),
  );
}

// Below this, setting up a cipher costs more than it saves.
const LARGE_BYTES = 8192;
const key = randomBytes(16);
const nonce = Buffer.alloc(12);

/**
 * Equal for equal bytes, within this process. A large body gets a GMAC, which is several times faster than SHA-256
 * and as safe from collisions while the key and the tags stay in here.
 */
export function fingerprintOf(chunks: Buffer[]): string {
  const [first = ""] = chunks;
  if (chunks.length <= 1 && first.length < LARGE_BYTES) return hash("sha256", first, "base64");
  const mac = createCipheriv("aes-128-gcm", key, nonce);
  for (const chunk of chunks) mac.setAAD(chunk);
  mac.final();
  return mac.getAuthTag().toString("base64");
}
