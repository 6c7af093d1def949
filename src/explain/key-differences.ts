// The lines of a miss for what counts in a key and does not show as a changed value of the body.
import { groupBy } from "../core/collections.js";
import { addThenRekey, type Hints } from "../core/hints.js";
import { PROPERTIES } from "../core/json/text.js";
import { asObject, canonicalJson, isObject, type Json } from "../core/json/values.js";
import { quoted } from "../core/printable.js";
import { limitsOf } from "../format-1/report.js";
import { type Difference, describeDifference, differences } from "../matching/diff.js";
import type { Identity } from "../matching/identity.js";
import type { Nearest } from "./nearest.js";

/** The paths at which two values are in another order. Nothing when they also differ otherwise. */
function reordered(
  was: Json | undefined,
  is: Json | undefined,
  path: string,
  isOrdered = false,
): string[] | undefined {
  const all = (found: (string[] | undefined)[]) =>
    found.includes(undefined) ? undefined : found.flatMap((paths) => paths ?? []);
  if (Array.isArray(was) && Array.isArray(is)) {
    if (was.length !== is.length) return undefined;
    const inPlace = all(was.map((entry, index) => reordered(entry, is[index], `${path}[*]`)));
    if (inPlace) return inPlace;
    const twins = groupBy(is, canonicalJson);
    return all([
      [path],
      ...was.map((entry) => reordered(entry, twins.get(canonicalJson(entry))?.shift(), `${path}[*]`)),
    ]);
  }
  if (!isObject(was) || !isObject(is)) return was === is ? [] : undefined;
  const own = isOrdered && `${Object.keys(was)}` !== `${Object.keys(is)}` ? [path] : [];
  const below = Object.keys({ ...was, ...is }).map((name) =>
    reordered(was[name], is[name], path ? `${path}.${name}` : name, !isOrdered && name === PROPERTIES),
  );
  return all([own, ...below]);
}

/** The entries of one part of the scope that differ, each under its bare name. */
function changesIn(part: string, recorded: Identity, wanted: Identity): Difference[] {
  const [was = {}, is = {}] = [asObject(recorded.scope[part]), asObject(wanted.scope[part])];
  return Object.keys({ ...was, ...is })
    .filter((name) => !differences(was[name], is[name]).next().done)
    .map((path) => ({ path, recorded: was[path], received: is[path] }));
}

export const isDescribedHere = ({ path }: Difference): boolean =>
  /^(headers|objects|propertyOrders)\b/.test(path);

/** Nothing unless the bodies differ, and in order alone. */
export function describeOrder({ identity }: Nearest, wanted: Identity, hints: Hints): string[] | undefined {
  const inBody = wanted.scope.tool === undefined ? reordered(identity.keyed, wanted.keyed, "") : undefined;
  const numbered = changesIn("propertyOrders", identity, wanted).map(({ path }) =>
    path.replace(/\[\d+\]/g, "[*]"),
  );
  const paths = [...new Set([...(inBody ?? []), ...numbered])];
  if (!inBody || paths.length === 0 || paths.includes("")) return undefined;
  return [
    `Only order differs in the body, and a model follows the order. If it does not matter here, add ${addThenRekey(hints)}`,
    `  unordered: [${paths.map((path) => JSON.stringify(path)).join(", ")}],`,
  ];
}

export function describeSurroundings(
  { identity, recording, inScope, inBody }: Nearest,
  wanted: Identity,
): string[] {
  // What an old file never stored always differs, so it is news only where nothing else explains the miss.
  if (limitsOf(recording)?.lacksSurroundings && (inBody.length > 0 || !inScope.every(isDescribedHere)))
    return [];
  return [
    ...changesIn("headers", identity, wanted).flatMap((change) =>
      describeDifference({ ...change, path: `header ${change.path}` }),
    ),
    ...changesIn("objects", identity, wanted)
      // Another id shows in the body or the path already.
      .filter(({ recorded, received }) => inBody.length === 0 || (recorded && received))
      .map(
        ({ path }) =>
          `This run made other changes to the server object ${quoted(path).slice(1, -1)}, or to one that it holds, before this request.`,
      ),
  ];
}
