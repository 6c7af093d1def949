// The shape of a HarnessRun, for both of its sources: a session's traffic, and a watched run of the Agents SDK.
// Only types come from vitest-evals, which `respool export` must work without.

import { basename } from "node:path";
import type { HarnessRun, NormalizedSpan, UsageSummary } from "vitest-evals/harness";
import type { ServedRecording } from "../client/host.js";
import { asObject, type Json, type JsonObject } from "../core/json/values.js";
import { parseFileName } from "../store/names.js";

export type Timing = Pick<NormalizedSpan, "startedAt" | "finishedAt" | "durationMs">;

export function timingOf(startedAt: string | undefined, durationMs: number | undefined): Timing {
  if (startedAt === undefined || durationMs === undefined) return {};
  const finishedAt = new Date(Date.parse(startedAt) + durationMs).toJSON() ?? undefined;
  return { startedAt, finishedAt, durationMs };
}

/** vitest-evals knows three roles. */
export const eventRole = (role: unknown) => (role === "user" || role === "assistant" ? role : "system");

/** A run ends up in reports and in judges' prompts, where megabytes of base64 help nobody. */
export const dataPlaceholder = (data = ""): string => `[${data.length} characters of inline data]`;

/** Which recording answered a call, as vitest-evals reports it. */
export const replayMetadata = ({ status, file }: ServedRecording): JsonObject => ({
  status,
  recordingPath: file,
  cacheKey: parseFileName(basename(file))?.key ?? basename(file, ".json"),
});

/** One timed part of a run. Attribute names are OpenTelemetry's, for generative AI. */
export type Span = Omit<NormalizedSpan, "attributes" | "error"> & { attributes?: object; error?: object };
type SpanStatus = Pick<Span, "status" | "error">;

export const spanStatus = (error: object | undefined): SpanStatus => ({
  status: error ? "error" : "ok",
  error,
});

export const usageAttributes = (usage: UsageSummary): JsonObject => ({
  "gen_ai.provider.name": usage.provider,
  "gen_ai.request.model": usage.model,
  "gen_ai.response.model": usage.model,
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.reasoning.output_tokens": usage.reasoningTokens,
});

const ACCEPTED = "respool.accepted";

interface ModelSpanParts extends Timing {
  usage: UsageSummary;
  requestedModel?: string;
  responseId?: string;
  /** For an accepted answer, where the set-up has changed since the provider gave it. */
  accepted?: string[];
  error?: object;
  attributes: JsonObject;
}

export function modelSpan({
  usage,
  requestedModel,
  responseId,
  accepted,
  error,
  attributes,
  ...timing
}: ModelSpanParts): Span {
  return {
    name: `chat ${usage.model ?? requestedModel ?? "model"}`,
    kind: "model",
    ...timing,
    ...spanStatus(error),
    attributes: {
      "gen_ai.operation.name": "chat",
      ...usageAttributes(usage),
      "gen_ai.request.model": requestedModel,
      "gen_ai.response.id": responseId,
      [ACCEPTED]: accepted,
      ...attributes,
    },
  };
}

/** `status` is absent while the call has no result. */
export function toolSpan(
  { name, id, startedAt, finishedAt, durationMs }: Timing & { name: string; id?: string },
  replay: Json | undefined,
  status: SpanStatus | undefined,
): Span {
  const attributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.id": id,
    "respool.replay": replay,
  };
  return { name, kind: "tool", startedAt, finishedAt, durationMs, ...status, attributes };
}

interface RunParts {
  output: Json | undefined;
  events: object[];
  metadata: object | undefined;
  usage: Omit<UsageSummary, "metadata"> & { metadata?: JsonObject };
  traceId: string;
  /** The span of the whole run. It names and times the trace. */
  root: Span;
  /** A span with no `parentId` is a child of the root. */
  spans: Span[];
  errors: object[];
}

export function buildRun({
  output,
  events,
  metadata,
  usage,
  traceId,
  root,
  spans,
  errors,
}: RunParts): HarnessRun {
  const { name, startedAt, finishedAt, durationMs } = root;
  const timeIn = (kind: Span["kind"]): number =>
    spans.reduce((sum, span) => sum + (span.kind === kind ? (span.durationMs ?? 0) : 0), 0);
  const children = spans.map((span, index) => ({
    id: `${traceId}:${index + 1}`,
    traceId,
    parentId: root.id,
    ...span,
  }));
  const accepted = spans.filter(({ attributes }) => asObject(attributes)?.[ACCEPTED]).length || undefined;
  const trace = { id: traceId, name, startedAt, finishedAt, durationMs, metadata: { source: "respool" } };
  const run = {
    output,
    session: {
      events,
      provider: usage.provider,
      model: usage.model,
      metadata: accepted ? { ...metadata, accepted } : metadata,
    },
    usage,
    timings: { totalMs: durationMs, metadata: { modelMs: timeIn("model"), toolMs: timeIn("tool") } },
    traces: [{ ...trace, spans: [{ id: root.id, traceId, kind: "run", ...root }, ...children] }],
    errors,
  };
  // The schema refuses `undefined` inside metadata, and the caller must not share objects with the source.
  return JSON.parse(JSON.stringify(run));
}
