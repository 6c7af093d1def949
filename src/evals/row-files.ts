import { randomUUID } from "node:crypto";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { projectSecrets } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Json } from "../core/json/values.js";
import { printable } from "../core/printable.js";
import { renameFile } from "../core/system/busy-files.js";
import { utf8Text } from "../core/utf8.js";
import type { Secrets } from "../redaction/secrets.js";
import { checkRow, type EvaluationRow, type EvaluationRowInput } from "./rows/schema.js";

const NEWLINE = 0x0a;

/** Gives nothing for bytes that are blank. */
function valueIn(bytes: Uint8Array, where: string): unknown {
  try {
    const text = utf8Text(bytes).trim();
    return text ? JSON.parse(text) : undefined;
  } catch (error) {
    throw new RespoolError(
      "bad_row",
      printable(
        `${where} is not JSON: ${messageOf(error)}. Save the file as UTF-8, with one row on each line or all in one array.`,
      ),
    );
  }
}

function parseArray(bytes: Uint8Array, source: string): EvaluationRow[] {
  const values = valueIn(bytes, source) as unknown[];
  return values.map((value, index) => checkRow(value, `Row ${index + 1} of ${source}`));
}

/** Decodes a line at a time, since a whole file of rows may be longer than a string can be. */
function parseLines(bytes: Uint8Array, source: string): EvaluationRow[] {
  const rows: EvaluationRow[] = [];
  for (let start = 0, number = 1; start < bytes.length; number++) {
    const found = bytes.indexOf(NEWLINE, start);
    const end = found === -1 ? bytes.length : found;
    const where = `Line ${number} of ${source}`;
    const value = valueIn(bytes.subarray(start, end), where);
    if (value !== undefined) rows.push(checkRow(value, where));
    start = end + 1;
  }
  return rows;
}

/** Escapes what some readers take for a line break and what a terminal would obey. The value stays the same. */
const jsonLine = (value: unknown): string =>
  `${printable(JSON.stringify(value)).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;

/** Reads a JSONL file, or a JSON array of rows. A bad row is reported with its number. */
export async function readRows(path: string): Promise<EvaluationRow[]> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new RespoolError(
      "cannot_read",
      `Cannot read rows from ${path}: ${messageOf(error)}. Check the path.`,
    );
  });
  const isArray = bytes.toString("utf8", 0, 1024).trimStart().startsWith("[");
  const rows = isArray ? parseArray(bytes, path) : parseLines(bytes, path);
  if (rows.length > 0) return rows;
  throw new RespoolError("no_rows", `${path} holds no rows. Check the path, or export them again.`);
}

/** Writes a JSONL file, with anything that looks like a credential redacted. */
export async function writeRows(path: string, rows: readonly EvaluationRowInput[]): Promise<void> {
  const checked = rows.map((row, index) => checkRow(row, `Row ${index + 1}`));
  await writeWhole(path, redactedLines(checked, await projectSecrets()));
}

export const redactedLine = (value: object, secrets: Secrets): string =>
  jsonLine(secrets.json(JSON.parse(JSON.stringify(value)) as Json));

export function* redactedLines(values: Iterable<object>, secrets: Secrets): Generator<string> {
  for (const value of values) yield redactedLine(value, secrets);
}

/** A failure leaves the old file as it was. */
export async function writeWhole(
  path: string,
  text: string | Iterable<string> | AsyncIterable<string>,
): Promise<void> {
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(temporary, text);
    renameFile(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => undefined);
    if (error instanceof RespoolError) throw error;
    throw new RespoolError(
      "write_failed",
      `Cannot write ${path}: ${messageOf(error)}. Choose another place.`,
    );
  }
}
