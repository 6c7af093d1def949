const decoder = new TextDecoder("utf-8", { fatal: true });

/** Decodes a file's bytes, less any byte order mark. Other encodings are refused, since a guess could alter the text. */
export function utf8Text(
  bytes: Uint8Array,
  refusal = (): Error => new Error("it is not saved as UTF-8"),
): string {
  try {
    return decoder.decode(bytes);
  } catch (error) {
    throw error instanceof TypeError ? refusal() : error;
  }
}
