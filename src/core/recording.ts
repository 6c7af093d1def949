import * as z from "zod";
import type { Evidence } from "./evidence.js";
import type { RecordedRequest, RecordedResponse } from "./http/exchange.js";
import type { Spelling } from "./json/spelling.js";
import type { Json, JsonObject } from "./json/values.js";

/** The format in which recordings are written today. Those of format 1 still open and match. */
export const FORMAT_VERSION = 2;

/** A summary is for reviewers and listings. It is derived from the recording, and never used for matching. */
export type Summary = {
  asked?: string;
  answered?: string;
  called?: string[];
  model?: string;
  tokens?: number;
};

type Common = {
  respool: 1 | typeof FORMAT_VERSION;
  summary: Summary;
  /** Free text on where the recording came from. */
  note?: string;
  /** `respool extract` copied it out of another session. */
  extracted?: true;
  session: string;
  /** When the request arrived or the tool started. */
  recordedAt: string;
  durationMs: number;
  version?: string;
  /** The presets that its key was made with. */
  presets?: string[];
  /** The values that each variable had, in placeholder order. */
  variables?: Record<string, string[]>;
  /** The key came from values that the file does not hold, so it cannot be worked out again. */
  pinned?: true;
  /**
   * The kinds of value that the request's secrets were. On replay, only a value of the same kind matches in their
   * place.
   */
  secretForms?: string[];
  /** Maps values in the reply to the values of earlier recordings that they replaced in that run. */
  aliases?: Record<string, string>;
  evidence?: Evidence;
};

/** Marks an answer that the provider gave to another set-up, and that the user chose to keep. */
export type Accepted = {
  /** The key of the request that the provider did answer. */
  from: string;
  /** Where the two set-ups differ, such as `instructions` or `tools.refund`. */
  changed: string[];
  /** The host and the routing headers of that request, when they are not this one's. */
  evidence?: Pick<Evidence, "host" | "headers">;
};

/** Marks an exchange that was rebuilt from a trace, so that its request is not byte for byte the one that the app sent. */
export type Traced = {
  /** The conventions that the trace followed, such as `openinference`. */
  format: string;
  /** A digest of the span's ids. It is the same in every import of the call, and in every copy of its answer. */
  id?: string;
  /** Who answered, as the trace names it, such as `anthropic.messages`. */
  provider?: string;
  /** What the trace did not hold of this call, such as `reply` or `tools`. */
  lacks?: string[];
  /** The ids and labels that the app gave the trace. */
  session?: string;
  user?: string;
  metadata?: JsonObject;
  /** The id of the reply that the call carries on from, where only the session's id shows that. */
  follows?: string;
  /** The ids of the tool calls whose results, in the request, are failures. */
  failedCalls?: string[];
};

export type HttpRecording = Common & {
  kind: "http";
  /** The dialect that made the key, if it is newer than release 0.2. Without it, the key is the one that 0.2 gave. */
  keyedAs?: string;
  accepted?: Accepted;
  traced?: Traced;
  /** The upstream got this request with its history inlined. */
  resent?: true;
  /** A captured reply that ended before it was whole. No other mode stores one. */
  brokeOff?: true;
  /** A judge made the call, and not the app. */
  judge?: true;
  /** A model that was being evaluated made the call. */
  candidate?: true;
  conversation?: {
    /** A digest of what the conversation held before. Part of the key. */
    held?: string;
    /** A digest of what this exchange added. */
    added?: string;
    /** The id of the stubbed response right before it. */
    stub?: string;
    /** The id of the response that the stubbed turns carried on from. */
    beforeStubs?: string;
  };
  /** Digests of the server objects that the request names (part of the key), and of what this exchange did to one. */
  objects?: { seen?: Record<string, string>; change?: string };
  request: RecordedRequest;
  response: RecordedResponse;
};

export type ToolError = { message: string; type?: string; [field: string]: Json | undefined };

/** What a tool gave: an output, an error, or neither when it returned `undefined`. */
export type ToolResult = {
  output?: Json;
  error?: ToolError;
  /** What an MCP server sent before its result. */
  notifications?: Json[];
};

/** Marks a request to an MCP server. All of it counts in the key. */
export type Remote = {
  server: string;
  /** Absent for the call of a tool. */
  method?: string;
  /** What shapes the answer beside the input. */
  context: JsonObject;
};

export type ToolRecording = Common &
  ToolResult & {
    kind: "tool";
    toolName: string;
    remote?: Remote;
    /** No execution was seen. This is what the traffic shows of one: the model's arguments, and what it was told. */
    inferred?: true;
    input?: Json;
    /** How `output` was written, where JavaScript would write it otherwise. */
    spelling?: Spelling;
  };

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

export const optionalJson = z.custom<Json>().optional();

export const requestSchema = z.looseObject({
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

export const responseSchema = z.looseObject({
  status: z.int().min(200).max(599),
  headers: z.record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/)),
  encoding: z.literal("base64").optional(),
  body: listOf<string>("string"),
  times: listOf<number>("number").optional(),
});

export const remoteSchema = z.object({
  server: z.string(),
  method: z.string().optional(),
  context: z.record(z.string(), optionalJson),
});

export const toolResultShape = {
  notifications: z.array(z.custom<Json>()).optional(),
  output: optionalJson,
  error: z.looseObject({ message: z.string(), type: z.string().optional() }).optional(),
};
