// Control characters other than tab and newline, and the marks that reorder text.
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Makes a text safe to print, so that a terminal shows its control characters and does not obey them. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** As `printable`, where a line break in a user's text would pass for another line of a report. */
export const oneLine = (text: string): string =>
  printable(text).replace(/[\n\t\u2028\u2029]/g, (mark) => (mark === "\t" ? "\\t" : "\\n"));

/** Shortens a text to one line of at most `length` characters. */
export function excerpt(text: string, length: number): string {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line;
}

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const quoted = (value: unknown): string => JSON.stringify(value) ?? "(none)";

const MAX_LISTED = 50;

/** Keeps the first lines of a long list, and adds one that counts the rest. */
export const capped = (lines: string[], rest: (count: number) => string, max = MAX_LISTED): string[] =>
  lines.length > max ? [...lines.slice(0, max), rest(lines.length - max)] : lines;
