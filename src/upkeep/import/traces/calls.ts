// The second stage: picks the model calls and the tools' executions out of the spans, each once.
import { groupBy } from "../../../core/collections.js";
import { withProgress } from "../../../core/system/progress.js";
import { MAX_TRACED_CALLS, overLimit } from "../limits.js";
import type { TraceFile } from "./framing.js";
import { type Execution, kindOf, readCall, readExecution, type TracedCall } from "./read-call.js";
import type { Span } from "./span.js";

/** This bounds the walk to a trace's root, which also ends a circle of parents. */
const MAX_ANCESTORS = 64;

/** The event that carries the attributes which a span leaves out for their size. */
const DETAILS = "gen_ai.client.inference.operation.details";

/** A span that comes twice counts once. Langfuse's download has a copy without content, so the fuller one is kept. */
function distinct(spans: Span[]): Span[] {
  const fullness = ({ attributes }: Span): number => Object.values(attributes).filter(Boolean).length;
  return [...groupBy(spans, ({ id }) => id).values()].map((copies) =>
    copies.reduce((fullest, copy) => (fullness(copy) > fullness(fullest) ? copy : fullest)),
  );
}

/** Joins log records to their spans. Records that two files both hold count once. */
function spansById(files: TraceFile[]): Map<string, Span> {
  const batches = files.flatMap(({ logs }) => [...groupBy(logs, ({ spanId }) => spanId).values()]);
  const records = [...new Map(batches.map((batch) => [JSON.stringify(batch), batch])).values()].flat();
  const recordsOf = groupBy(records, ({ spanId }) => spanId);
  return new Map(
    distinct(files.flatMap(({ spans }) => spans)).map((span) => {
      const events = [...span.events, ...(recordsOf.get(span.id) ?? [])];
      const details = events.filter(({ name }) => name === DETAILS).map(({ fields }) => fields);
      return [span.id, { ...span, events, attributes: Object.assign({}, ...details, span.attributes) }];
    }),
  );
}

function ancestorsOf(span: Span, spans: Map<string, Span>): Span[] {
  const ancestors: Span[] = [];
  let parent = spans.get(span.parentId ?? "");
  while (parent && parent !== span && ancestors.length < MAX_ANCESTORS) {
    ancestors.push(parent);
    parent = spans.get(parent.parentId ?? "");
  }
  return ancestors;
}

export const hasContent = ({ prompt, reply }: TracedCall): boolean =>
  prompt.items.length + reply.items.length > 0 || prompt.instructions !== undefined;

const byStart = (a: { span: Span }, b: { span: Span }): number =>
  (a.span.start ?? 0) - (b.span.start ?? 0) || (a.span.end ?? 0) - (b.span.end ?? 0);

/** Both lists are in the order in which their spans began. */
export function callsIn(files: TraceFile[]): { calls: TracedCall[]; executions: Execution[] } {
  const spans = spansById(files);
  const kinds = new Map([...spans.values()].map((span) => [span, kindOf(span)]));
  const ofKind = (kind: string): Span[] => [...spans.values()].filter((span) => kinds.get(span) === kind);
  if (ofKind("model").length > MAX_TRACED_CALLS)
    throw overLimit("Its model calls are", MAX_TRACED_CALLS.toLocaleString("en-US"));
  const calls = new Map<Span, TracedCall>();
  for (const span of withProgress("Reading spans", ofKind("model")))
    calls.set(span, readCall(span, ancestorsOf(span, spans)));

  // A framework and the client below it may each trace the same call. The inner span is nearer to the wire.
  const repeats = new Set<TracedCall>();
  for (const [span, inner] of calls) {
    const nearest = ancestorsOf(span, spans).find((ancestor) => kinds.get(ancestor));
    const outer = nearest && calls.get(nearest);
    if (outer) repeats.add(hasContent(inner) ? outer : inner);
  }
  return {
    calls: [...calls.values()].filter((call) => !repeats.has(call)).sort(byStart),
    executions: ofKind("tool").map(readExecution).sort(byStart),
  };
}
