// Words the differences between two answers, for the reports of `compare` and `diff`.
import { withPlainIntegers } from "../../core/json/long-integers.js";
import type { Json } from "../../core/json/values.js";
import { describeDifference } from "../../matching/diff.js";
import type { Change } from "./changes.js";

/** What a report calls its two sides. */
type SideNames = readonly [before: string, after: string];

/** Says how a measure moved, as in `tokens 120 → 90 (-25%)`. */
export function shift(
  label: string,
  [before, after]: [before?: number, after?: number],
  show: (value: number) => string = String,
): string {
  const percent = before && after !== undefined ? Math.round((after / before - 1) * 100) : 0;
  const [was, is] = [before, after].map((value) => (value === undefined ? "unknown" : show(value)));
  return `${label} ${was} → ${is}${percent ? ` (${percent > 0 ? "+" : ""}${percent}%)` : ""}`;
}

export function describeSides(
  { path, before, after }: { path: string; before?: Json; after?: Json },
  [earlier, later]: SideNames,
): string[] {
  const [heading = "", ...lines] = describeDifference({ path, recorded: before, received: after }).map(
    withPlainIntegers,
  );
  const label = (name: string): string => `  ${name}:`.padEnd(Math.max(earlier.length, later.length) + 3);
  return [
    heading.replace(/\[-recorded-\]\{\+received\+\}:$/, `[-${earlier}-]{+${later}+}:`),
    ...lines.map((line) =>
      line.replace(/^ {2}recorded:/, label(earlier)).replace(/^ {2}received:/, label(later)),
    ),
  ];
}

export function describeChange({ aspect, path, before, after }: Change, sides: SideNames): string[] {
  if (aspect !== "tools" && aspect !== "ending")
    return describeSides({ path: path ? `${aspect} ${path}` : aspect, before, after }, sides);
  const [was, is] = [before, after].map((value) => [value].flat().join(", ") || "none");
  return [`${aspect}: ${was} → ${is}`];
}
