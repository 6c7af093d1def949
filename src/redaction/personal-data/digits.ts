import { hash } from "node:crypto";
import type { Match } from "../../matching/search.js";

/** The digits of `%20`, which is a space in a URL, belong to no number. */
const DIGIT = /(?<!%2?)\d/g;
const DIGIT_GROUP = /(?<!%2?)\d+/g;

export const digitsOf = (text: string): string => text.match(DIGIT)?.join("") ?? "";

/**
 * A few digits that depend on the value alone, so that replicas agree without sharing a key. They are far too few to
 * lead back to it: whoever tries every possible value finds a great many that fit.
 */
export function shortHash(value: string, length: number): string {
  const number = Number.parseInt(hash("sha256", value).slice(0, 12), 16);
  return String(number % 10 ** length).padStart(length, "0");
}

/** Replaces the last digits of a number, and keeps its spaces, dashes and brackets. */
export function withLastDigits(written: string, digits: string): string {
  let at = digits.length - digitsOf(written).length;
  return written.replace(DIGIT, (digit) => digits[at++] ?? digit);
}

/** A match may have run on into another number, so this lists it with ever fewer groups of digits, longest first. */
export const beginningsOf = (written: string, fewestDigits: number): string[] =>
  [...written.matchAll(DIGIT_GROUP)]
    .map(({ 0: group, index }) => written.slice(0, index + group.length))
    .filter((beginning) => digitsOf(beginning).length >= fewestDigits)
    .reverse();

const UUID_OR_HASH = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{24,}/gi;
const UUID_LENGTH = 36;

/** Whether the digits are a piece of a UUID or a hash. */
export function isInGeneratedId(text: string, { start, end }: Match): boolean {
  const from = Math.max(0, start - UUID_LENGTH);
  return [...text.slice(from, end + UUID_LENGTH).matchAll(UUID_OR_HASH)].some(
    ({ 0: id, index }) => from + index <= start && from + index + id.length >= end,
  );
}

/** How many numbers a finder remembers from earlier texts. */
export const REMEMBERED_NUMBERS = 10_000;
