import * as z from "zod";
import type { Spelling } from "../../core/json/spelling.js";
import type { Mode } from "../../core/modes.js";
import { optionalJson, remoteSchema, type ToolResult, toolResultShape } from "../../core/recording.js";
import type { ToolContent } from "../../matching/tool-rules.js";

// The bodies and answers of the tool routes.

const values = z.record(z.string(), z.string());

const environmentSchema = z.strictObject({
  /** The variables that may decide an answer. */
  values,
  /** The client passed on all of its own environment. */
  isInherited: z.boolean(),
  /** That environment came from the proxy's, so the proxy can tell which variables the client added. */
  isFromProxysShell: z.boolean(),
});
export type ServerEnvironment = z.infer<typeof environmentSchema>;

export const toolBeginSchema = z.strictObject({
  name: z.string().min(1),
  input: optionalJson,
  /** What counts in the match, in place of `input`. */
  key: optionalJson,
  version: z.string().optional(),
  /** The arguments in `input` that have their default values. */
  defaulted: z.array(z.string()).optional(),
  /** Values to redact that only the caller's process knows. */
  secrets: z.array(z.string()).optional(),
  /** What format 1 took for secrets there, by which its files were named. */
  key1Values: z.array(z.string()).optional(),
  /** Why the caller cannot make this call recordable. It fails the run, unless tools are off. */
  problem: z.string().optional(),
  /** A result that another recorder stored in `file`, or why that cannot be read. */
  fallback: z
    .strictObject({ file: z.string(), ...toolResultShape, problem: z.string().optional() })
    .optional(),
  tag: z.string().optional(),
  /** Tells the app's processes apart, so that a poll is not taken for a rerun of the app. */
  caller: z.string().optional(),
  remote: remoteSchema.optional(),
  /** What decides an MCP server's answer beside the key. */
  server: z
    .strictObject({
      host: z.string().optional(),
      environment: environmentSchema.optional(),
      /** Those of a named server. An unnamed one has them in its name. */
      arguments: z.array(z.string()).optional(),
      caller: values.optional(),
      /** Absent for a request that the server's data has no bearing on, such as a handshake. */
      effect: z.enum(["reads", "writes"]).optional(),
      /**
       * It marks a round that follows the client's answers. Such a round is stored after its call has ended, so
       * `isBeside` says whether that call overlapped another.
       */
      laterRound: z.strictObject({ isBeside: z.boolean() }).optional(),
    })
    .optional(),
  /** For a server whose name the user did not choose: differs between two that were started differently. */
  fingerprint: z.string().optional(),
});
export type Fallback = ToolResult & { file: string; problem?: string };
export type ToolBegin = Omit<z.infer<typeof toolBeginSchema>, "fallback"> & { fallback?: Fallback };

export const toolEndSchema = z.strictObject({
  ticket: z.string(),
  ...toolResultShape,
  /** What to write, when the caller has sanitized it. */
  sanitized: z.object({ input: optionalJson, ...toolResultShape }).optional(),
  /** Why the result cannot be recorded. It fails the run, unless tools are off. */
  problem: z.string().optional(),
  /** The tool was stopped before it had a result, so nothing is stored. */
  cancelled: z.boolean().optional(),
  /** JSON that has `output` as the tool wrote it, where this body does not. */
  text: z.string().optional(),
});
export type ToolEnd = Omit<z.infer<typeof toolEndSchema>, "error" | "sanitized"> &
  ToolResult & { sanitized?: ToolContent };

export type ToolReplay = ToolResult & {
  file?: string;
  spelling?: Spelling;
  /** For an inferred result, the text that the model was given. */
  text?: string;
};

export type ToolDecision =
  (ToolReplay & { action: "replay" }) | { action: "run"; ticket: string; mode: Mode };
