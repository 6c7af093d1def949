import { styleText } from "node:util";
import { printable } from "../core/printable.js";

/** Our own words go to stderr, since stdout belongs to the app or to a report. */
export function say(text: string): void {
  process.stderr.write(`respool: ${printable(text)}\n`);
}

export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

export type Style = Parameters<typeof styleText>[0];

const hasColour = Boolean(process.stdout.isTTY) && process.stdout.hasColors();

/** Text for stdout. Control characters are spelled out first, so that the only escapes are ours. */
export function paint(text: string, style?: Style): string {
  return style && hasColour && text ? styleText(style, printable(text)) : printable(text);
}

/** For names, in which a line break would look like another row. */
export const oneLine = (text: string): string =>
  printable(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
