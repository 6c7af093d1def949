import { describeAccepted } from "../../core/accepted.js";
import { plural } from "../../core/printable.js";
import { describeDifference } from "../../matching/diff.js";
import { ASPECTS, type Aspect } from "../../transcript/comparison/changes.js";
import type { Comparison, LiveChange } from "./compare-call.js";
import type { MeasuredAnswer } from "./measured-answer.js";

const SHOWN_CHANGES = 12;

interface Pair {
  recorded: number;
  live: number;
}

export interface Totals {
  same: number;
  changed: number;
  failed: number;
  /** How many calls changed in each aspect. */
  aspects: Record<Aspect, number>;
  /** Over the calls for which both sides are known. */
  tokens?: Pair;
  ms?: Pair;
}

function sumOf(
  calls: Comparison[],
  measure: (answer: MeasuredAnswer) => number | undefined,
): Pair | undefined {
  let sum: Pair | undefined;
  for (const call of calls) {
    const [recorded, live] = [measure(call.recorded), call.live && measure(call.live)];
    if (recorded === undefined || live === undefined) continue;
    sum = { recorded: (sum?.recorded ?? 0) + recorded, live: (sum?.live ?? 0) + live };
  }
  return sum;
}

export function totalsOf(calls: Comparison[]): Totals {
  const count = (wanted: Comparison["result"]): number =>
    calls.filter(({ result }) => result === wanted).length;
  const changedIn = (wanted: Aspect): number =>
    calls.filter(({ changes }) => changes.some(({ aspect }) => aspect === wanted)).length;
  return {
    same: count("same"),
    changed: count("changed"),
    failed: count("failed"),
    aspects: Object.fromEntries(ASPECTS.map((aspect) => [aspect, changedIn(aspect)])) as Totals["aspects"],
    tokens: sumOf(calls, ({ tokens }) => tokens?.total),
    ms: sumOf(calls, ({ ms }) => ms),
  };
}

const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`;

function shift(
  label: string,
  { recorded, live }: Partial<Pair>,
  show: (value: number) => string = String,
): string {
  const percent = recorded && live !== undefined ? Math.round((live / recorded - 1) * 100) : 0;
  const [before, after] = [recorded, live].map((value) => (value === undefined ? "unknown" : show(value)));
  return `${label} ${before} → ${after}${percent ? ` (${percent > 0 ? "+" : ""}${percent}%)` : ""}`;
}

function describeChange({ aspect, path, recorded, live }: LiveChange): string[] {
  if (aspect === "tools" || aspect === "ending") {
    const [before, after] = [recorded, live].map((value) => [value].flat().join(", ") || "none");
    return [`${aspect}: ${before} → ${after}`];
  }
  const [heading = "", ...lines] = describeDifference({
    path: path ? `${aspect} ${path}` : aspect,
    recorded,
    received: live,
  });
  return [
    heading.replace(/\{\+received\+\}:$/, "{+live+}:"),
    ...lines.map((line) => line.replace(/^ {2}received:/, "  live:    ")),
  ];
}

export function verdictOf({ result, changes }: Comparison): string {
  return result === "changed"
    ? `changed ${[...new Set(changes.map(({ aspect }) => aspect))].join(", ")}`
    : result;
}

export function describeComparison(call: Comparison): string[] {
  const { recorded, live, changes, notes, error, asked, accepted } = call;
  const hidden = changes.length - SHOWN_CHANGES;
  const measures = live && [
    ...(live.model !== recorded.model
      ? [`model ${recorded.model ?? "unknown"} → ${live.model ?? "unknown"}`]
      : []),
    shift("tokens", { recorded: recorded.tokens?.total, live: live.tokens?.total }),
    shift("latency", { recorded: recorded.ms, live: live.ms }, seconds),
  ];
  const details = [
    ...(asked ? [`asked: ${asked}`] : []),
    ...(accepted ? [`The recorded answer was ${describeAccepted(accepted)}.`] : []),
    ...(error ? [error] : []),
    ...changes.slice(0, SHOWN_CHANGES).flatMap(describeChange),
    ...(hidden > 0 ? [`and ${plural(hidden, "more change")} (see --json)`] : []),
    ...(measures ? [measures.join("; ")] : []),
    ...(notes.length ? [`note: ${notes.join("; ")}`] : []),
  ];
  return [`${call.session}/${call.file}: ${verdictOf(call)}`, ...details.map((line) => `  ${line}`)];
}

export function describeTotals({ same, changed, failed, aspects, tokens, ms }: Totals): string[] {
  const where = ASPECTS.filter((aspect) => aspects[aspect]).map(
    (aspect) => `${aspect} in ${aspects[aspect]}`,
  );
  const measures = [
    ...(tokens ? [shift("tokens", tokens)] : []),
    ...(ms ? [shift("latency", ms, seconds)] : []),
  ];
  return [
    `${plural(same + changed + failed, "call")}: ${same} same, ${changed} changed${where.length ? ` (${where.join(", ")})` : ""}, ${failed} failed`,
    ...(measures.length ? [`In all: ${measures.join("; ")}`] : []),
  ];
}
