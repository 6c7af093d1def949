import * as z from "zod";
import type { Json } from "../core/json.js";
import type { ToolContent } from "../matching/tool-rules.js";
import { type ToolResult, toolResultShape } from "../store/format.js";
import type { Mode } from "./options.js";

// The bodies and answers of the tool routes.

const json = z.custom<Json>().optional();

export const toolCallSchema = z.strictObject({
  name: z.string().min(1),
  input: json,
  /** What counts in the match, in place of `input`. */
  key: json,
  version: z.string().optional(),
  /** Values to redact that only the caller's process knows. */
  secrets: z.array(z.string()).optional(),
  /** Why the caller cannot make this call recordable. It fails the run, unless tools are off. */
  problem: z.string().optional(),
  /** A result that another recorder stored in `file`, or why that cannot be read. */
  fallback: z
    .strictObject({ file: z.string(), ...toolResultShape, problem: z.string().optional() })
    .optional(),
  tag: z.string().optional(),
});
export type Fallback = ToolResult & { file: string; problem?: string };
export type ToolCall = Omit<z.infer<typeof toolCallSchema>, "fallback"> & { fallback?: Fallback };

export const toolEndSchema = z.strictObject({
  ticket: z.string(),
  ...toolResultShape,
  /** What to write, when the caller has sanitized it. */
  sanitized: z.object({ input: json, ...toolResultShape }).optional(),
  /** Why the result cannot be recorded. It fails the run, unless tools are off. */
  problem: z.string().optional(),
  /** The tool was stopped before it had a result, so nothing is stored. */
  cancelled: z.boolean().optional(),
});
export type ToolEnd = ToolResult & {
  ticket: string;
  sanitized?: ToolContent;
  problem?: string;
  cancelled?: boolean;
};

export type ToolDecision =
  (ToolResult & { action: "replay"; file: string }) | { action: "run"; ticket: string; mode: Mode };
