import { createHash, type Hash, hash } from "node:crypto";
import { PROPERTIES } from "../core/json/text.js";
import type { Json } from "../core/json/values.js";

// What is hashed is part of the format: compact JSON with sorted keys, in which a long string is
// `<length>"<text>` with nothing escaped, because escaping would cost more than hashing.
// Key 1 is hashed here too, so what is written without `keepsPropertyOrder` must never change.
const LONG_STRING = 128;
const KEY_LENGTH = 20;
const MAX_PENDING_CHARACTERS = 32 * 1024;
/** Most short strings are names and ids, and quoting those is far quicker than `JSON.stringify`. */
const NEEDS_NO_ESCAPE = /^[\w#-]*$/;

/** Hashes as it goes, so that no copy of a large request is ever built. */
class KeyWriter {
  pending = "";
  /** A small request is hashed in one call, and needs none. */
  #hash: Hash | undefined;

  constructor(private readonly keepsPropertyOrder: boolean) {}

  value(value: Json | undefined, isOrdered = false): void {
    if (typeof value === "string") this.#string(value);
    else if (typeof value !== "object" || value === null) this.pending += JSON.stringify(value ?? null);
    else if (Array.isArray(value)) {
      this.pending += "[";
      for (let index = 0; index < value.length; index++) {
        if (index > 0) this.pending += ",";
        this.value(value[index]);
        if (this.pending.length > MAX_PENDING_CHARACTERS) this.#flush();
      }
      this.pending += "]";
    } else {
      let before = "{";
      for (const key of isOrdered ? Object.keys(value) : Object.keys(value).sort()) {
        const entry = value[key];
        if (entry === undefined) continue;
        this.pending += before;
        before = ",";
        this.#string(key);
        this.pending += ":";
        this.value(entry, !isOrdered && key === PROPERTIES && this.keepsPropertyOrder);
      }
      this.pending += before === "{" ? "{}" : "}";
    }
  }

  finish(): string {
    const whole = this.#hash ? this.#flush().digest("hex") : hash("sha256", this.pending);
    return whole.slice(0, KEY_LENGTH);
  }

  #string(text: string): void {
    if (text.length < LONG_STRING)
      this.pending += NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
    // UTF-8 would turn every lone surrogate into the same character.
    else if (!text.isWellFormed()) this.pending += JSON.stringify(text);
    else {
      this.pending += `${text.length}"`;
      if (text.length > MAX_PENDING_CHARACTERS) this.#flush().update(text);
      else this.pending += text;
    }
  }

  #flush(): Hash {
    this.#hash ??= createHash("sha256");
    this.#hash.update(this.pending);
    this.pending = "";
    return this.#hash;
  }
}

/** A model fills in the properties of a schema in their order, so `keepsPropertyOrder` leaves those unsorted. */
export function hashKey(scope: Json, keyed: Json | undefined, keepsPropertyOrder = false): string {
  const writer = new KeyWriter(keepsPropertyOrder);
  writer.value(scope);
  writer.pending += "\n";
  writer.value(keyed);
  return writer.finish();
}
