import { createHash, type Hash, hash } from "node:crypto";
import { type Json, sortedKeys } from "../core/json.js";
import { PROPERTIES } from "../core/json-text.js";

// What is hashed is part of the format: compact JSON with sorted keys, in which a long string is
// `<length>"<text>` with nothing escaped, because escaping would cost more than hashing.
// Key 1 is hashed here too, so what is written without `keepsPropertyOrder` must never change.
const LONG_STRING = 128;
const KEY_LENGTH = 20;

const BUFFER_BYTES = 512 * 1024;
const buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);
const MAX_BYTES_PER_CHARACTER = 3;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_LIST = 0x5b;
const CLOSE_LIST = 0x5d;
const OPEN = 0x7b;
const CLOSE = 0x7d;

/** Writes bytes straight to a buffer, so that no copy of the whole text is ever built. */
class KeyWriter {
  #end = 0;
  #overflow: Hash | undefined;

  constructor(private readonly keepsPropertyOrder: boolean) {}

  value(value: Json | undefined, isOrdered = false): void {
    if (typeof value === "string") this.#string(value);
    else if (typeof value !== "object" || value === null)
      this.mark(typeof value === "number" ? JSON.stringify(value) : `${value ?? null}`);
    else if (Array.isArray(value)) {
      this.#byte(OPEN_LIST);
      for (let index = 0; index < value.length; index++) {
        if (index > 0) this.#byte(COMMA);
        this.value(value[index]);
      }
      this.#byte(CLOSE_LIST);
    } else {
      this.#byte(OPEN);
      let count = 0;
      for (const key of isOrdered ? Object.keys(value) : sortedKeys(value)) {
        const entry = value[key];
        if (entry === undefined) continue;
        if (count++ > 0) this.#byte(COMMA);
        this.#string(key);
        this.#byte(COLON);
        this.value(entry, !isOrdered && key === PROPERTIES && this.keepsPropertyOrder);
      }
      this.#byte(CLOSE);
    }
  }

  mark(ascii: string): void {
    if (this.#end + ascii.length > BUFFER_BYTES) this.#flush();
    for (let index = 0; index < ascii.length; index++) buffer[this.#end++] = ascii.charCodeAt(index);
  }

  #byte(code: number): void {
    if (this.#end === BUFFER_BYTES) this.#flush();
    buffer[this.#end++] = code;
  }

  finish(): string {
    const hex = this.#overflow ? this.#flush().digest("hex") : hash("sha256", buffer.subarray(0, this.#end));
    return hex.slice(0, KEY_LENGTH);
  }

  #string(text: string): void {
    if (text.length < LONG_STRING && this.#plainString(text)) return;
    // UTF-8 would turn every lone surrogate into the same character.
    if (text.length < LONG_STRING || !text.isWellFormed()) this.#text(JSON.stringify(text));
    else {
      this.mark(`${text.length}"`);
      this.#text(text);
    }
  }

  /** Writes nothing, and says so, unless the text is ASCII with at most quotes and backslashes to escape. */
  #plainString(text: string): boolean {
    if (this.#end + 2 * LONG_STRING > BUFFER_BYTES) this.#flush();
    let end = this.#end;
    buffer[end++] = QUOTE;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code > 0x7f) return false;
      if (code === QUOTE || code === BACKSLASH) buffer[end++] = BACKSLASH;
      buffer[end++] = code;
    }
    buffer[end++] = QUOTE;
    this.#end = end;
    return true;
  }

  #text(text: string): void {
    if (this.#end + text.length * MAX_BYTES_PER_CHARACTER > BUFFER_BYTES) this.#flush().update(text);
    else this.#end += buffer.write(text, this.#end);
  }

  #flush(): Hash {
    this.#overflow ??= createHash("sha256");
    this.#overflow.update(buffer.subarray(0, this.#end));
    this.#end = 0;
    return this.#overflow;
  }
}

/** A model fills in the properties of a schema in their order, so `keepsPropertyOrder` leaves those unsorted. */
export function hashKey(scope: Json, keyed: Json | undefined, keepsPropertyOrder = false): string {
  const writer = new KeyWriter(keepsPropertyOrder);
  writer.value(scope);
  writer.mark("\n");
  writer.value(keyed);
  return writer.finish();
}
