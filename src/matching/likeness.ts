// How much two values have in common. It only ever ranks candidates for an explanation.

import { commonEnds } from "../core/common-ends.js";
import { isObject, type Json } from "../core/json/values.js";

/** A sample of a value's texts and words: the bytes of sorted hashes, as a string, which is the lightest to keep. */
export type Sketch = string;

const SKETCH_SIZE = 96;
const HASH_BYTES = 4;
const SAMPLED_END = 200;
const COMPARED_WORDS = 4000;

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];

const withCode = (hash: number, code: number): number => Math.imul(hash ^ code, 0x9e3779b1) ^ (hash >>> 15);

const LETTER_OR_DIGIT = /[\p{L}\p{N}\p{Cs}]/u;
const IN_ASCII_WORD = Array.from({ length: 128 }, (_, code) =>
  LETTER_OR_DIGIT.test(String.fromCharCode(code)),
);

/** Adds a hash of the text, and one of each word in it. It runs on every recording of a session, so it makes no strings. */
function addHashes(text: string, hashes: number[]): void {
  const ends =
    text.length > 2 * SAMPLED_END ? `${text.slice(0, SAMPLED_END)} ${text.slice(-SAMPLED_END)}` : text;
  let whole = text.length;
  let word = 0;
  for (let at = 0; at < ends.length; at++) {
    const code = ends.charCodeAt(at);
    whole = withCode(whole, code);
    if (code < 128 ? IN_ASCII_WORD[code] : LETTER_OR_DIGIT.test(ends.charAt(at))) word = withCode(word, code);
    else if (word !== 0) {
      hashes.push(word);
      word = 0;
    }
  }
  hashes.push(whole);
  if (word !== 0) hashes.push(word);
}

export function sketchOf(value: Json | undefined): Sketch {
  const hashes: number[] = [];
  const visit = (part: Json | undefined): void => {
    if (Array.isArray(part) || isObject(part)) Object.values(part).forEach(visit);
    else if (part !== undefined) addHashes(String(part), hashes);
  };
  visit(value);
  const lowest = new Int32Array(hashes).sort().filter((hash, at, sorted) => hash !== sorted[at - 1]);
  return Buffer.from(lowest.buffer).toString("latin1", 0, SKETCH_SIZE * HASH_BYTES);
}

/** Tells how much other sketches have in common with this one: from 0, for nothing, to 1. */
export function overlapOf(sketch: Sketch): (other: Sketch) => number {
  const [a, b] = [new Int32Array(SKETCH_SIZE), new Int32Array(SKETCH_SIZE)];
  const lengthOfA = Buffer.from(a.buffer).write(sketch, "latin1") / HASH_BYTES;
  const bytesOfB = Buffer.from(b.buffer);
  return (other) => {
    const lengthOfB = bytesOfB.write(other, "latin1") / HASH_BYTES;
    let [inA, inB, shared, seen] = [0, 0, 0, 0];
    for (; seen < SKETCH_SIZE && (inA < lengthOfA || inB < lengthOfB); seen++) {
      const left = inA < lengthOfA ? (a[inA] as number) : Infinity;
      const right = inB < lengthOfB ? (b[inB] as number) : Infinity;
      if (left === right) shared++;
      if (left <= right) inA++;
      if (right <= left) inB++;
    }
    return seen && shared / seen;
  };
}

/** How much a value says. It grows slower than length, or one image would outweigh a whole conversation. */
export function weightOf(value: Json | undefined): number {
  if (Array.isArray(value) || isObject(value))
    return Object.values(value).reduce((sum: number, part) => sum + weightOf(part), 0);
  return value === undefined ? 0 : Math.sqrt(String(value).length + 1);
}

/** The share of two texts that differs: what lies between their common ends, less half of the words that both have there. */
export function changedShare(a: string, b: string): number {
  const { prefix, suffix } = commonEnds(a, b);
  const middle = (text: string): string[] =>
    wordsOf(text.slice(prefix, Math.min(text.length - suffix, prefix + COMPARED_WORDS)));
  const [left, right] = [new Set(middle(a)), new Set(middle(b))];
  const kept = [...left].filter((word) => right.has(word)).length / Math.max(left.size, right.size, 1);
  return (1 - (prefix + suffix) / Math.max(a.length, b.length)) * (1 - kept / 2);
}
