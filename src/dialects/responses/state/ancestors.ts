import { asString } from "../../../core/json.js";
import type { Recording } from "../../../store/format.js";
import type { SessionStore } from "../../../store/store.js";
import { inputItems } from "../items.js";
import { bodyOf, isItemReference } from "../routes.js";
import { FileIds, idsIn } from "./file-ids.js";

function idsBuiltOn(recording: Recording | undefined): string[] {
  if (recording?.kind !== "http") return [];
  const { previous_response_id, input } = bodyOf(recording.request);
  const references = inputItems(input).filter(isItemReference);
  return [previous_response_id, ...references.map(({ id }) => id)].flatMap((id) => asString(id) ?? []);
}

/** The `unused` files that hold turns which the `used` ones carry on from, oldest first. An app may keep an id between runs. */
export function ancestorsAmong(session: SessionStore, used: string[], unused: string[]): string[] {
  if (unused.length === 0) return [];
  const recordings = used.map((file) => session.readIfSound(file));
  const held = new Set(recordings.flatMap(idsIn));
  const wanted = new Set(recordings.flatMap(idsBuiltOn).filter((id) => !held.has(id)));
  if (wanted.size === 0) return [];
  const index = new FileIds();
  for (const file of unused) index.set(file, undefined, idsIn(session.readIfSound(file)));
  const ancestors = new Set<string>();
  // The set grows as it is walked.
  for (const id of wanted) {
    for (const file of index.holdersOf(id)) {
      ancestors.add(file);
      for (const earlier of idsBuiltOn(session.readIfSound(file))) wanted.add(earlier);
    }
  }
  return [...ancestors].reverse();
}
