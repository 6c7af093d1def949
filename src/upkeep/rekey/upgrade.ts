// The recordings of format 1 in a session: which hold all that key 2 needs, and which requests they answer.

import { hasNumberedProperties } from "../../core/json/text.js";
import { stringsOf } from "../../core/json/values.js";
import type { Recording } from "../../core/recording.js";
import { identifyStored } from "../../dialects/identify-stored.js";
import { dialectOf } from "../../dialects/index.js";
import { KEY_1_MARK, mayHaveLostHeaders } from "../../dialects/key-1.js";
import { ServerObjects } from "../../dialects/server-objects.js";
import type { Rules } from "../../matching/rules.js";
import { takeOf } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";

/** What key 2 would need of a recording, and format 1 did not store. */
function whatIsLacking(recording: Recording, objects: ServerObjects): string | undefined {
  if (recording.pinned) return "the values that its key was made from";
  const asked = recording.kind === "http" ? recording.request : { input: recording.input };
  if (stringsOf(asked).some((text) => text.includes(KEY_1_MARK))) return "which values it redacted";
  if (recording.kind === "tool") return undefined;
  const { request } = recording;
  if (mayHaveLostHeaders(request)) return "its request's headers";
  if (objects.namedBy(request, dialectOf(request))?.(request.body))
    return "the state of the server objects that it names";
  return hasNumberedProperties(request.body) ? "the order of properties with numbers for names" : undefined;
}

/** A recording's key 2 without what format 1 did not store. A callback that fails is reported elsewhere. */
async function looseStem(recording: Recording, rules: Rules): Promise<string | undefined> {
  const loose =
    recording.kind === "tool"
      ? recording
      : { ...recording, objects: undefined, request: { ...recording.request, headers: undefined } };
  return (await identifyStored(loose, rules).catch(() => undefined))?.stem;
}

export interface Format1Files {
  upgradable: Set<string>;
  /** Each with what it lacks. */
  loose: Map<string, string>;
  /** Those that answer the first takes of this recording's request. */
  standingInFor(recording: Recording): Promise<string[]>;
}

/** One that a newer recording has replaced is left out. It stays unused, for `prune`. */
export async function sortFormat1(session: SessionStore, rules: Rules): Promise<Format1Files> {
  const byStem = new Map<string | undefined, string[]>();
  const sorted: Format1Files = {
    upgradable: new Set(),
    loose: new Map(),
    standingInFor: async (recording) =>
      (byStem.size > 0 && byStem.get(await looseStem(recording, rules))) || [],
  };
  const files = session.filesUnderAnyName();
  if (!files.some((file) => session.mayBeFormat1(file))) return sorted;
  const objects = new ServerObjects();
  const recordedAnew = new Set<string | undefined>();
  const old: string[] = [];
  for (const file of files) {
    const recording = session.readIfSound(file);
    if (recording?.kind === "http")
      objects.note(recording.request, () => recording.response, recording, dialectOf(recording.request));
    if (recording?.respool === 1) old.push(file);
    else if (recording && takeOf(file) === 1) recordedAnew.add(await looseStem(recording, rules));
  }
  for (const file of old) {
    const recording = session.readIfSound(file);
    const stem = recording && (await looseStem(recording, rules));
    if (!recording || (stem && recordedAnew.has(stem))) continue;
    if (stem) byStem.set(stem, [...(byStem.get(stem) ?? []), file]);
    const lacking = whatIsLacking(recording, objects);
    if (lacking) sorted.loose.set(file, lacking);
    else sorted.upgradable.add(file);
  }
  return sorted;
}
