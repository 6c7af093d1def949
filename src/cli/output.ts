import { styleText } from "node:util";
import { plural, printable } from "../core/printable.js";
import type { Counts } from "../pipeline/journal.js";

/** Our own words go to stderr, since stdout belongs to the app or to a report. */
export function say(text: string): void {
  process.stderr.write(`respool: ${printable(text)}\n`);
}

export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

export function describeCounts(counts: Counts): string {
  const optional = (count: number, label: string): string[] => (count ? [`${count} ${label}`] : []);
  const tally = [
    `${counts.replayed} replayed`,
    ...optional(counts.derived, "derived"),
    `${counts.recorded} recorded`,
    ...optional(counts.passed, "passed through"),
    `${counts.missed} missed`,
    ...optional(counts.failed, "failed"),
    ...optional(counts.faulted, "failed on purpose"),
  ];
  return `${tally.join(", ")}; saved ${plural(counts.tokensSaved, "token")} and ${(counts.msSaved / 1000).toFixed(1)} seconds`;
}

export type Style = Parameters<typeof styleText>[0];

const hasColour = Boolean(process.stdout.isTTY) && process.stdout.hasColors();

/** Text for stdout. Control characters are spelled out first, so that the only escapes are ours. */
export function paint(text: string, style?: Style): string {
  return style && hasColour && text ? styleText(style, printable(text)) : printable(text);
}

/** For names, in which a line break would look like another row. */
export const oneLine = (text: string): string =>
  printable(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
