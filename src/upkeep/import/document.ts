import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { messageOf, RespoolError } from "../../core/errors.js";
import { decompress } from "../../core/http/decompress.js";
import type { LiveReply } from "../../core/http/exchange.js";
import { gather } from "../../core/http/request.js";
import { nestsDeeper } from "../../core/json/text.js";
import { utf8Text } from "../../core/utf8.js";
import {
  badCassette,
  inMib,
  MAX_BYTES,
  MAX_DEPTH,
  MAX_YAML_BYTES,
  overLimit,
  RESTORE,
  tooDeep,
} from "./limits.js";

/** Gives up as soon as there is more than `room`. */
export const readWithinLimit = (chunks: LiveReply["body"], what: string, room = MAX_BYTES): Promise<Buffer> =>
  gather(chunks, () => overLimit(what, inMib(MAX_BYTES)), room).then(Buffer.concat);

/** The compression that the first bytes announce. Ruby's `.gz` cassettes and R's `raw_gzip` are really zlib. */
export function compressionOf(bytes: Buffer): "gzip" | "deflate" | undefined {
  const start = bytes.toString("hex", 0, 2);
  return start === "1f8b" ? "gzip" : /^78(01|5e|9c|da)$/.test(start) ? "deflate" : undefined;
}

const orElse =
  (cause: string, remedy: string) =>
  (error: unknown): never => {
    throw error instanceof RespoolError ? error : badCassette(`${cause} (${messageOf(error)})`, remedy);
  };

/** A file's bytes, decompressed. */
export async function readSource(path: string): Promise<Buffer> {
  const unreadable = orElse("It cannot be read", "Check the path and its permissions.");
  if ((await stat(path).catch(unreadable)).size > MAX_BYTES) throw overLimit("It is", inMib(MAX_BYTES));
  const bytes = await readWithinLimit(createReadStream(path), "It is").catch(unreadable);
  const compression = compressionOf(bytes);
  if (!compression) return bytes;
  return readWithinLimit(decompress([bytes], compression), "Decompressed, it is").catch(
    orElse("Its compression is damaged", RESTORE),
  );
}

export function textOfSource(bytes: Buffer): string {
  const text = utf8Text(bytes, () =>
    badCassette("It is not UTF-8 text", "Save it as UTF-8, or unpack it first."),
  );
  if (/^<{7} /m.test(text)) throw badCassette("It holds merge conflict markers", "Keep one side whole.");
  return text;
}

/** The value in a JSON or YAML file. */
export async function parseDocument(bytes: Buffer): Promise<unknown> {
  const text = textOfSource(bytes);
  if (!/^\s*(\[\s*)?\{\s*"/.test(text)) {
    if (bytes.length > MAX_YAML_BYTES) throw overLimit("Its YAML is", inMib(MAX_YAML_BYTES));
    return (await import("./yaml.js")).parseYaml(text);
  }
  if (nestsDeeper(text, MAX_DEPTH)) throw tooDeep();
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /position \d+/.exec(messageOf(error))?.[0];
    throw badCassette(`It is not valid JSON${position ? ` at ${position}` : ""}`, RESTORE);
  }
}
