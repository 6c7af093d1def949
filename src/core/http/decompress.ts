import { pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate } from "node:zlib";
import { RespoolError } from "../errors.js";

type Bytes = AsyncIterable<Buffer> | Iterable<Buffer>;

const through =
  (create: () => Transform) =>
  (source: Bytes): Bytes =>
    pipeline(Readable.from(source), create(), () => {});

// The limit for HTTP (RFC 9659). The decoder's work on each block grows with the window.
const MAX_ZSTD_WINDOW = 8 * 1024 * 1024;
// A few bytes can stand for a whole block, so input is fed in sips to let the size limit act in time.
const ZSTD_SIP = 512;

function checkZstdWindow(frame: Buffer): void {
  const isSingleSegment = ((frame[4] ?? 0) & 0x20) !== 0;
  const isZstd = frame.length > 5 && frame.readUInt32LE() === 0xfd2fb528;
  if (isZstd && !isSingleSegment && 2 ** (10 + ((frame[5] ?? 0) >> 3)) > MAX_ZSTD_WINDOW) {
    throw new RespoolError(
      "too_large",
      "The zstd window is over HTTP's limit of 8 MiB. Compress at level 19 or lower.",
      413,
    );
  }
}

/** Node 20 has no zstd of its own. */
async function* unzstd(source: Bytes): AsyncGenerator<Buffer> {
  const { Decompress } = await import("fzstd");
  const ready: Buffer[] = [];
  const decoder = new Decompress((block) => ready.push(Buffer.from(block)));
  let isFirst = true;
  for await (const chunk of source) {
    if (isFirst) checkZstdWindow(chunk);
    isFirst = false;
    for (let at = 0; at < chunk.length; at += ZSTD_SIP) {
      decoder.push(chunk.subarray(at, at + ZSTD_SIP));
      yield* ready.splice(0);
    }
  }
  decoder.push(new Uint8Array(), true);
  yield* ready;
}

const DECODERS = new Map<string, (source: Bytes) => Bytes>([
  ["identity", (source) => source],
  ["gzip", through(createGunzip)],
  ["x-gzip", through(createGunzip)],
  ["deflate", through(createInflate)],
  ["br", through(createBrotliDecompress)],
  ["zstd", unzstd],
]);

export function decompress(source: Bytes, contentEncoding: string): Bytes {
  const decode = DECODERS.get(contentEncoding.trim().toLowerCase());
  if (decode) return decode(source);
  throw new RespoolError(
    "unknown_encoding",
    `Unknown content-encoding ${JSON.stringify(contentEncoding)}. Use one of gzip, deflate, br and zstd, or none.`,
    415,
  );
}
