import { diffArrays } from "diff/lib/diff/array.js";
import { isSameJson, type Json } from "../core/json/values.js";
import { pairInOrder } from "../core/pair-in-order.js";
import { overlapOf, sketchOf } from "./likeness.js";

/** A place in each of two lists. One is absent for an entry that only the other list has. */
type Pair = [recorded: number | undefined, received: number | undefined];

const MAX_EDITS = 200;
const MAX_WEIGHED_PAIRS = 10_000;

/** Pairs each entry of the shorter list with one of the longer, in order, so that the pairs are most alike. */
function pairEdited(recorded: Json[], received: Json[]): Pair[] {
  if (recorded.length > received.length) return pairEdited(received, recorded).map(([a, b]) => [b, a]);
  const spare = received.length - recorded.length;
  if (spare === 0 || recorded.length === 0 || recorded.length * (spare + 1) > MAX_WEIGHED_PAIRS)
    return received.map((_, at) => [at < recorded.length ? at : undefined, at]);
  const sketches = received.map(sketchOf);
  const places = pairInOrder(
    recorded.map((entry) => overlapOf(sketchOf(entry))),
    spare,
    // The small bonus pairs entries by place when nothing else decides.
    (overlapWith, place, skipped) => overlapWith(sketches[place] ?? "") + 1e-6 / (skipped + 1),
  );
  let at = 0;
  return received.map((_, place) => [places[at] === place ? at++ : undefined, place]);
}

/** The entries that differ between two lists, so that an insertion does not make all later ones differ. */
export function* unequalEntries(recorded: Json[], received: Json[]): Generator<Pair> {
  if (isSameJson(recorded, received)) return;
  const changes = diffArrays(recorded, received, { comparator: isSameJson, maxEditLength: MAX_EDITS });
  let [left, right, leftEnd, rightEnd] = [0, 0, 0, 0];
  function* stretch(): Generator<Pair> {
    for (const [a, b] of pairEdited(recorded.slice(left, leftEnd), received.slice(right, rightEnd)))
      yield [a === undefined ? a : left + a, b === undefined ? b : right + b];
  }
  for (const { added, removed, count } of changes ?? []) {
    if (removed) leftEnd += count;
    else if (added) rightEnd += count;
    else {
      yield* stretch();
      left = leftEnd += count;
      right = rightEnd += count;
    }
  }
  [leftEnd, rightEnd] = [recorded.length, received.length];
  yield* stretch();
}
