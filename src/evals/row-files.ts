import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { Secrets } from "../redaction/secrets.js";
import { jsonLine, parseRows } from "./rows/jsonl.js";
import { checkRow, type EvaluationRow, type EvaluationRowInput } from "./rows/schema.js";

/** Reads a JSONL file. A bad line is reported with its number. */
export async function readRows(path: string): Promise<EvaluationRow[]> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new RespoolError(
      "cannot_read",
      `Cannot read rows from ${path}: ${messageOf(error)}. Check the path.`,
    );
  });
  return parseRows(bytes, path);
}

/** Writes a JSONL file, with anything that looks like a credential redacted. */
export async function writeRows(path: string, rows: readonly EvaluationRowInput[]): Promise<void> {
  const checked = rows.map((row, index) => checkRow(row, `Row ${index + 1}`));
  await writeWhole(path, redactedLines(checked, new Secrets({}, environmentSecrets(process.env))));
}

export function* redactedLines(values: Iterable<object>, secrets: Secrets): Generator<string> {
  for (const value of values) yield jsonLine(secrets.json(JSON.parse(JSON.stringify(value)) as Json));
}

/** A failure leaves the old file as it was. */
export async function writeWhole(path: string, text: string | Iterable<string>): Promise<void> {
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(temporary, text);
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => undefined);
    if (error instanceof RespoolError) throw error;
    throw new RespoolError(
      "write_failed",
      `Cannot write ${path}: ${messageOf(error)}. Choose another place.`,
    );
  }
}
