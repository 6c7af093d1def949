import { describeAccepted } from "../../core/accepted.js";
import { plural } from "../../core/printable.js";
import { ASPECTS, type Aspect } from "../../transcript/comparison/changes.js";
import { describeChange, shift } from "../../transcript/comparison/describe.js";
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

const describeLiveChange = ({ recorded, live, ...place }: LiveChange): string[] =>
  describeChange({ ...place, before: recorded, after: live }, ["recorded", "live"]);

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
    shift("tokens", [recorded.tokens?.total, live.tokens?.total]),
    shift("latency", [recorded.ms, live.ms], seconds),
  ];
  const details = [
    ...(asked ? [`asked: ${asked}`] : []),
    ...(accepted ? [`The recorded answer was ${describeAccepted(accepted)}.`] : []),
    ...(error ? [error] : []),
    ...changes.slice(0, SHOWN_CHANGES).flatMap(describeLiveChange),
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
    ...(tokens ? [shift("tokens", [tokens.recorded, tokens.live])] : []),
    ...(ms ? [shift("latency", [ms.recorded, ms.live], seconds)] : []),
  ];
  return [
    `${plural(same + changed + failed, "call")}: ${same} same, ${changed} changed${where.length ? ` (${where.join(", ")})` : ""}, ${failed} failed`,
    ...(measures.length ? [`In all: ${measures.join("; ")}`] : []),
  ];
}
