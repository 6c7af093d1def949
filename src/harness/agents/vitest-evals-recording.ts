import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import * as z from "zod";
import { messageOf } from "../../core/errors.js";
import { isObject } from "../../core/json/values.js";
import { type ToolResult, toolResultShape } from "../../core/recording.js";
import type { Fallback } from "../../replay/tools/tool-messages.js";
import { parseFile } from "../../store/format.js";

export const VITEST_EVALS_DIR = ".vitest-evals/recordings";

/** Like `canonicalJson`, but vitest-evals hashes a field that is `undefined` as that word. */
function hashedText(value: unknown): string | undefined {
  if (Array.isArray(value)) return `[${value.map(hashedText).join()}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const fields = Object.keys(value).sort();
  return `{${fields.map((field) => `${JSON.stringify(field)}:${hashedText(value[field])}`).join()}}`;
}

/** What vitest-evals recorded for this call, if anything. `input` is the arguments, or what `key` made of them. */
export function findVitestEvalsRecording(
  toolName: string,
  input: unknown,
  version?: string,
): Fallback | undefined {
  const cacheKey = hash("sha256", `${hashedText({ input, toolName, version: version ?? null })}`);
  const file = relative(
    ".",
    join(process.env.VITEST_EVALS_REPLAY_DIR ?? VITEST_EVALS_DIR, toolName, `${cacheKey}.json`),
  );
  if (!existsSync(file)) return undefined;
  try {
    const { output, error } = parseFile<ToolResult>(readFileSync(file), file, z.object(toolResultShape));
    return { file, output, error };
  } catch (error) {
    return { file, problem: messageOf(error) };
  }
}
