import { createHash, type Hash, hash } from "node:crypto";

const LENGTH = 20;

/** Recordings store these digests, so this function is part of the format. */
export const digest = (text: string): string => hash("sha256", text).slice(0, LENGTH);

/** The `digest` of texts that are joined by commas, for a list that grows. */
export class JoinedDigest {
  #hash: Hash | undefined;
  #value: string | undefined;

  add(text: string): void {
    this.#hash = (this.#hash?.update(",") ?? createHash("sha256")).update(text);
    this.#value = undefined;
  }

  /** An empty list has none. */
  get value(): string | undefined {
    this.#value ??= this.#hash?.copy().digest("hex").slice(0, LENGTH);
    return this.#value;
  }
}
