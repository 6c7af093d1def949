import { messageOf, RespoolError } from "../../core/errors.js";
import { printable } from "../../core/printable.js";
import { checkRow, type EvaluationRow } from "./schema.js";

const NEWLINE = 0x0a;
const utf8 = new TextDecoder("utf-8", { fatal: true });

function valueOfLine(bytes: Uint8Array, where: string): unknown {
  try {
    const line = utf8.decode(bytes).trim();
    return line ? JSON.parse(line) : undefined;
  } catch (error) {
    throw new RespoolError(
      "bad_row",
      printable(
        `${where} is not JSON: ${messageOf(error)}. Save the file as UTF-8, with one row on each line.`,
      ),
    );
  }
}

/** Decodes a line at a time, since a whole file of rows may be longer than a string can be. */
export function parseRows(bytes: Uint8Array, source: string): EvaluationRow[] {
  const rows: EvaluationRow[] = [];
  for (let start = 0, number = 1; start < bytes.length; number++) {
    const found = bytes.indexOf(NEWLINE, start);
    const end = found === -1 ? bytes.length : found;
    const where = `Line ${number} of ${source}`;
    const value = valueOfLine(bytes.subarray(start, end), where);
    if (value !== undefined) rows.push(checkRow(value, where));
    start = end + 1;
  }
  return rows;
}

/** Escapes what some readers take for a line break and what a terminal would obey. The value stays the same. */
export const jsonLine = (value: unknown): string =>
  `${printable(JSON.stringify(value)).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;
