import * as z from "zod";
import { evidenceSchema } from "./evidence.js";
import type { RecordedRequest, RecordedResponse } from "./http/exchange.js";
import type { Json } from "./json/values.js";

/** The format in which recordings are written today. Those of format 1 still open and match. */
export const FORMAT_VERSION = 2;

export const optionalJson = z.custom<Json>().optional();

export const requestSchema: z.ZodType<RecordedRequest> = z.looseObject({
  upstream: z.string().optional(),
  method: z.string(),
  path: z.string(),
  prefix: z.string().optional(),
  query: z.string().optional(),
  headers: z.record(z.string(), z.string()).optional(),
  encoding: z.enum(["text", "base64", "multipart", "form"]).optional(),
  body: optionalJson,
  exactIntegers: z.array(z.string()).optional(),
  propertyOrders: z.array(z.array(z.int())).optional(),
});

/** Checks a list with an entry for each line or event, where `z.array` would take longer than parsing the file. */
const listOf = <T>(type: "string" | "number") =>
  z.custom<T[]>(
    (list) => Array.isArray(list) && list.every((entry) => typeof entry === type),
    `expected a list of ${type}s`,
  );

export const responseSchema: z.ZodType<RecordedResponse> = z.looseObject({
  status: z.int().min(200).max(599),
  headers: z.record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/)),
  encoding: z.literal("base64").optional(),
  body: listOf<string>("string"),
  times: listOf<number>("number").optional(),
});

/** A file opens whatever it holds in such a field. */
const flag = z.custom<true>().optional();

/** A summary is for reviewers and listings. It is derived from the recording, and never used for matching. */
const summarySchema = z.object({
  asked: z.string().optional(),
  answered: z.string().optional(),
  called: z.array(z.string()).optional(),
  model: z.string().optional(),
  tokens: z.number().optional(),
});
export type Summary = z.infer<typeof summarySchema>;

const commonSchema = z.object({
  respool: z.literal([1, FORMAT_VERSION]),
  summary: summarySchema,
  /** Free text on where the recording came from. */
  note: z.string().optional(),
  /** `respool extract` copied it out of another session. */
  extracted: flag,
  session: z.string(),
  /** When the request arrived or the tool started. */
  recordedAt: z.string().refine((text) => !Number.isNaN(Date.parse(text)), "expected a date"),
  durationMs: z.number(),
  version: z.string().optional(),
  /** The presets that its key was made with. */
  presets: z.array(z.string()).optional(),
  /** The values that each variable had, in placeholder order. */
  variables: z.record(z.string(), z.array(z.string())).optional(),
  /** The key came from values that the file does not hold, so it cannot be worked out again. */
  pinned: flag,
  /**
   * The kinds of value that the request's secrets were. On replay, only a value of the same kind matches in their
   * place.
   */
  secretForms: z.array(z.string()).optional(),
  /** Maps values in the reply to the values of earlier recordings that they replaced in that run. */
  aliases: z.record(z.string(), z.string()).optional(),
  evidence: evidenceSchema.optional(),
});

/** Marks an answer that the provider gave to another set-up, and that the user chose to keep. */
const acceptedSchema = z.object({
  /** The key of the request that the provider did answer. */
  from: z.string(),
  /** Where the two set-ups differ, such as `instructions` or `tools.refund`. */
  changed: z.array(z.string()),
  /** The host and the routing headers of that request, when they are not this one's. */
  evidence: evidenceSchema.pick({ host: true, headers: true }).optional(),
});
export type Accepted = z.infer<typeof acceptedSchema>;

/** Marks an exchange that was rebuilt from a trace, so that its request is not byte for byte the one that the app sent. */
const tracedSchema = z.object({
  /** The conventions that the trace followed, such as `openinference`. */
  format: z.string(),
  /** A digest of the span's ids. It is the same in every import of the call, and in every copy of its answer. */
  id: z.string().optional(),
  /** Who answered, as the trace names it, such as `anthropic.messages`. */
  provider: z.string().optional(),
  /** What the trace did not hold of this call, such as `reply` or `tools`. */
  lacks: z.array(z.string()).optional(),
  /** The ids and labels that the app gave the trace. */
  session: z.string().optional(),
  user: z.string().optional(),
  metadata: z.record(z.string(), optionalJson).optional(),
  /** The id of the reply that the call carries on from, where only the session's id shows that. */
  follows: z.string().optional(),
  /** The ids of the tool calls whose results, in the request, are failures. */
  failedCalls: z.array(z.string()).optional(),
});
export type Traced = z.infer<typeof tracedSchema>;

export const httpRecordingSchema = commonSchema.extend({
  kind: z.literal("http"),
  /** The dialect that made the key, if it is newer than release 0.2. Without it, the key is the one that 0.2 gave. */
  keyedAs: z.string().optional(),
  accepted: acceptedSchema.optional(),
  traced: tracedSchema.optional(),
  /** The upstream got this request with its history inlined. */
  resent: flag,
  /** A captured reply that ended before it was whole. No other mode stores one. */
  brokeOff: flag,
  /** A judge made the call, and not the app. */
  judge: flag,
  /** A model that was being evaluated made the call. */
  candidate: flag,
  conversation: z
    .object({
      /** A digest of what the conversation held before. Part of the key. */
      held: z.string().optional(),
      /** A digest of what this exchange added. */
      added: z.string().optional(),
      /** The id of the stubbed response right before it. */
      stub: z.string().optional(),
      /** The id of the response that the stubbed turns carried on from. */
      beforeStubs: z.string().optional(),
    })
    .optional(),
  /** Digests of the server objects that the request names (part of the key), and of what this exchange did to one. */
  objects: z
    .object({ seen: z.record(z.string(), z.string()).optional(), change: z.string().optional() })
    .optional(),
  request: requestSchema,
  response: responseSchema,
});
export type HttpRecording = z.infer<typeof httpRecordingSchema>;

const toolErrorSchema = z.object({ message: z.string(), type: z.string().optional() }).catchall(optionalJson);
export type ToolError = z.infer<typeof toolErrorSchema>;

/** What a tool gave: an output, an error, or neither when it returned `undefined`. */
export const toolResultShape = {
  /** What an MCP server sent before its result. */
  notifications: z.array(z.custom<Json>()).optional(),
  output: optionalJson,
  error: toolErrorSchema.optional(),
};
export type ToolResult = z.infer<z.ZodObject<typeof toolResultShape>>;

/** Marks a request to an MCP server. All of it counts in the key. */
export const remoteSchema = z.object({
  server: z.string(),
  /** Absent for the call of a tool. */
  method: z.string().optional(),
  /** What shapes the answer beside the input. */
  context: z.record(z.string(), optionalJson),
});
export type Remote = z.infer<typeof remoteSchema>;

export const toolRecordingSchema = commonSchema.extend({
  kind: z.literal("tool"),
  toolName: z.string(),
  remote: remoteSchema.optional(),
  /** No execution was seen. This is what the traffic shows of one: the model's arguments, and what it was told. */
  inferred: z.literal(true).optional(),
  /** How `output` was written, where JavaScript would write it otherwise. */
  spelling: z.record(z.string(), z.union([z.string(), z.array(z.int())])).optional(),
  input: optionalJson,
  ...toolResultShape,
});
export type ToolRecording = z.infer<typeof toolRecordingSchema>;

export type Recording = HttpRecording | ToolRecording;

export type Outcome = "replayed" | "accepted" | "recorded" | "derived" | "stubbed" | "passed" | "miss";

/** One exchange of a session on disk, or of a run's capture. */
export interface Entry {
  recording: Recording;
  /** The file's name in its session. Absent for traffic that was captured but not stored. */
  file?: string;
  /** How a run served it. Absent for an entry read from disk. */
  outcome?: Outcome;
  /** The `x-respool-tag` header, which tells apart the callers that share a run. */
  tag?: string;
}

export const httpRecordingOf = (entry: Entry | undefined): HttpRecording | undefined =>
  entry?.recording.kind === "http" ? entry.recording : undefined;

/** Tells apart the callers that share a run, and the users whose traces share a session. */
export function callerOf(entry: Entry | undefined): string | undefined {
  const { session, user } = httpRecordingOf(entry)?.traced ?? {};
  return entry?.tag ?? session ?? user;
}

/** Marks a judge's calls, which are recorded but are no part of what the app did. */
export const JUDGE_TAG = "judge";

export const isJudges = ({ tag, recording }: Entry): boolean =>
  tag === JUDGE_TAG || (recording.kind === "http" && recording.judge === true);

/** Marks the rollouts of an evaluation. */
export const CANDIDATE_TAG = "candidate";

export const isEvaluationTag = (tag: string | undefined): boolean =>
  tag === JUDGE_TAG || tag === CANDIDATE_TAG;

export const isEvaluations = (entry: Entry): boolean =>
  isJudges(entry) || (entry.recording.kind === "http" && entry.recording.candidate === true);

/** On a replay, this header says how long the recorded call took. */
export const DURATION_HEADER = "x-respool-duration-ms";

export type HttpEntry = Entry & { recording: HttpRecording };
