import { styleText } from "node:util";
import { printable } from "../core/printable.js";

export type Style = Parameters<typeof styleText>[0];

const hasColour = Boolean(process.stdout.isTTY) && process.stdout.hasColors();

/** Text for stdout. It is made harmless first, so that the only escapes are ours. */
export function paint(text: string, style?: Style): string {
  return style && hasColour && text ? styleText(style, printable(text)) : printable(text);
}

/** For names, in which a line break would pass for another row. */
export const oneLine = (text: string): string =>
  printable(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
