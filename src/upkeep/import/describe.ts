import { plural, printable } from "../../core/printable.js";
import type { SessionImport, Unread } from "./import-session.js";
import type { SkipReason } from "./staging.js";
import { LACKS, type Lack } from "./traces/lacks.js";
import type { TraceReport } from "./traces/stage.js";

const REASONS: Record<SkipReason, string> = {
  otherHost: "to other hosts",
  cutOff: "cut off or damaged",
  noBody: "without a saved body",
  error: "answered with a passing error or a redirect",
  webSocket: "over WebSocket",
  notApiCall: "for CORS or tracing",
  noContent: "whose messages the trace does not hold",
};
const SHOWN_HOSTS = 5;

export function totalsOf(results: SessionImport[]) {
  const sum = (count: (result: SessionImport) => number): number =>
    results.reduce((total, result) => total + count(result), 0);
  return {
    imported: sum(({ imported }) => imported),
    unchanged: sum(({ unchanged }) => unchanged),
    skipped: sum(({ skipped }) => Object.values(skipped).reduce((total, count) => total + count, 0)),
    failed: sum(({ error }) => (error ? 1 : 0)),
  };
}

export function describeTotals({ imported, unchanged, skipped }: ReturnType<typeof totalsOf>): string {
  return `${imported} imported, ${unchanged} already there, ${skipped} skipped`;
}

function describeTraces({ calls, exact, toolRuns, lacks }: TraceReport): string[] {
  const lacking = Object.entries(LACKS).flatMap(([lack, words]) => {
    const count = lacks[lack as Lack];
    return count ? [`  ${plural(count, "call")} ${words}`] : [];
  });
  const rebuilt = `${calls - exact} rebuilt. To replay those, run the app once with --mode accept.`;
  return [
    `  ${plural(calls, "traced call")}: ${exact} with the exact request${exact < calls ? `, ${rebuilt}` : ""}`,
    ...(toolRuns > 0
      ? [`  ${plural(toolRuns, "tool run")} that failed, or whose result no request holds`]
      : []),
    ...lacking,
  ];
}

function describeUnread({ file, lines }: Unread): string {
  if (!lines) return `  left out ${printable(file)}, which is empty`;
  const where = `${lines.length > 1 ? "first at" : "at"} line ${lines[0]}`;
  return `  left out ${plural(lines.length, "damaged line")} of ${printable(file)}, ${where}`;
}

/** The line of the config that leads the app's calls to what was imported from hosts that are no upstream. */
export function describeInterception(results: SessionImport[]): string[] {
  const hosts = [...new Set(results.flatMap(({ intercept }) => intercept))].sort();
  if (hosts.length === 0) return [];
  return [
    "For the app to replay its calls to other hosts, respool.config.ts needs this line:",
    `  intercept: [${hosts.map((host) => JSON.stringify(host)).join(", ")}],`,
  ];
}

export function describeImport(result: SessionImport): string[] {
  const { session, skipped, otherHosts, lostHeaders, laterTakes } = result;
  const hosts = otherHosts.slice(0, SHOWN_HOSTS).join(", ") + (otherHosts.length > SHOWN_HOSTS ? ", …" : "");
  const skips = Object.entries(REASONS).flatMap(([reason, words]) => {
    const count = skipped[reason as SkipReason];
    const which = reason === "otherHost" && hosts ? ` (${hosts})` : "";
    return count ? [`  skipped ${plural(count, "request")} ${words}${which}`] : [];
  });
  return [
    `${session}: ${describeTotals(totalsOf([result]))}`,
    ...(result.traces ? describeTraces(result.traces) : []),
    ...skips,
    ...result.unread.map(describeUnread),
    ...(lostHeaders.length > 0
      ? [
          `  request headers were not saved, so a client that sends ${lostHeaders.join(" or ")} may miss. To match without them, delete them from request.headers in the config's sanitize.`,
        ]
      : []),
    ...(laterTakes
      ? [`  ${laterTakes} added behind the takes that the session had for the same request`]
      : []),
  ];
}
