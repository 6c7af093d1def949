import { once } from "node:events";
import { styleText } from "node:util";
import { printable } from "../core/printable.js";

let isProgressShown = false;

/** One line that is drawn over and over, and wiped at the end. Only a terminal gets it. */
export function showProgress(text?: string): void {
  if (!process.stderr.isTTY || process.env.TERM === "dumb" || !(text || isProgressShown)) return;
  // A line that wrapped could not be drawn over.
  const line = text ? `respool: ${text}`.slice(0, (process.stderr.columns || 80) - 1) : "";
  process.stderr.write(`\r${line}\x1b[K`);
  isProgressShown = Boolean(text);
}

/** Our own words go to stderr, since stdout belongs to the app or to a report. */
export function say(text: string): void {
  showProgress();
  process.stderr.write(`respool: ${printable(text)}\n`);
}

export function print(text: string): void {
  showProgress();
  process.stdout.write(`${printable(text)}\n`);
}

/** For output of any length, which must not pile up in memory. The text is safe for a terminal already. */
export async function writeOut(text: string): Promise<void> {
  if (process.stdout.isTTY) showProgress();
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

export type Style = Parameters<typeof styleText>[0];

const hasColour = Boolean(process.stdout.isTTY) && process.stdout.hasColors();

/** Text for stdout. Control characters are spelled out first, so that the only escapes are ours. */
export function paint(text: string, style?: Style): string {
  return style && hasColour && text ? styleText(style, printable(text)) : printable(text);
}

let hideSecrets = (text: string): string => text;

/** The secrets are known only once the settings have been read. */
export function hideInErrors(hide: (text: string) => string): void {
  hideSecrets = hide;
}

export const sayError = ({ message }: Error): void => say(hideSecrets(message));
