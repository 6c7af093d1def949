// How much two values have in common. It only ever ranks candidates for an explanation.

import { commonEnds } from "../core/deltas.js";
import { isObject, type Json } from "../core/json.js";

/** A sample of a value's texts and words, as sorted hashes. */
export type Sketch = Int32Array;

const SKETCH_SIZE = 96;
const SAMPLED_END = 200;
const COMPARED_WORDS = 4000;

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];

function* leavesOf(value: Json | undefined): Generator<string> {
  if (Array.isArray(value) || isObject(value)) for (const part of Object.values(value)) yield* leavesOf(part);
  else if (value !== undefined) yield String(value);
}

function hashOf(text: string): number {
  let hash = 0;
  for (let at = 0; at < text.length; at++)
    hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1) ^ (hash >>> 15);
  return hash;
}

export function sketchOf(value: Json | undefined): Sketch {
  const hashes = new Set<number>();
  for (const text of leavesOf(value)) {
    const ends =
      text.length > 2 * SAMPLED_END ? `${text.slice(0, SAMPLED_END)} ${text.slice(-SAMPLED_END)}` : text;
    hashes.add(hashOf(ends) + text.length);
    for (const word of wordsOf(ends)) hashes.add(hashOf(word));
  }
  return Int32Array.from(hashes).sort().slice(0, SKETCH_SIZE);
}

/** From 0, for nothing in common, to 1. */
export function overlap(a: Sketch, b: Sketch): number {
  let [inA, inB, shared, seen] = [0, 0, 0, 0];
  for (; seen < SKETCH_SIZE && (inA < a.length || inB < b.length); seen++) {
    const [left, right] = [a[inA] ?? Infinity, b[inB] ?? Infinity];
    if (left === right) shared++;
    if (left <= right) inA++;
    if (right <= left) inB++;
  }
  return seen && shared / seen;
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
