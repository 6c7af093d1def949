// Reports on recordings of format 1: what they lack, which can be upgraded, and which requests they answer.

import type { RecordedRequest } from "../core/http/exchange.js";
import { hasNumberedProperties } from "../core/json/text.js";
import { stringsOf } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { identifyStored } from "../dialects/identify-stored.js";
import { dialectOf } from "../dialects/index.js";
import { ServerObjects } from "../dialects/server-objects.js";
import type { Rules } from "../matching/rules.js";
import { takeOf } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import { KEY_1_MARK } from "./key/secrets.js";

const OLD_FILE_LIMITS = {
  /** The file holds neither its request's headers nor the state of the server objects that it names. */
  lacksSurroundings: true,
  /** Replies that broke off were stored too, so a cut reply is no sign of an edit. */
  mayBeCut: true,
  secretAdvice:
    "a file of format 1 needs it in a variable that is named like a secret, such as ACME_API_KEY.",
} as const;

export type Limits = typeof OLD_FILE_LIMITS;

/** What a message about this recording must allow for. A recording of today's format has no limits. */
export const limitsOf = (recording: Recording): Limits | undefined =>
  recording.respool === 1 ? OLD_FILE_LIMITS : undefined;

/** Reads only the first bytes, so it may say yes of a file that is damaged or laid out in another way. */
export const mayBeFormat1 = (session: SessionStore, file: string): boolean =>
  (session.formatOf(file) ?? 1) === 1;

export const holdsFormat1 = (session: SessionStore): boolean =>
  session.files().some((file) => mayBeFormat1(session, file) && session.readIfSound(file)?.respool === 1);

/** Format 1 stored no request headers. On these routes, OpenAI's SDKs send none that decides the answer. */
const mayHaveLostHeaders = ({ path }: RecordedRequest): boolean =>
  !/^\/v1\/(responses|conversations|(chat\/)?completions|embeddings|moderations|audio|images|models)(\/|$)/.test(
    path,
  );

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

export interface Format1Report {
  /** The files that hold all that key 2 needs. */
  upgradable: Set<string>;
  /** The other files, each with what it lacks. */
  loose: Map<string, string>;
  /** The files that answer the first takes of this recording's request. */
  answering(recording: Recording): Promise<string[]>;
}

/** A file that a newer recording has replaced is left out. It stays unused, so that `prune` removes it. */
export async function reportOnFormat1(session: SessionStore, rules: Rules): Promise<Format1Report> {
  const byStem = new Map<string | undefined, string[]>();
  const sorted: Format1Report = {
    upgradable: new Set(),
    loose: new Map(),
    answering: async (recording) => (byStem.size > 0 && byStem.get(await looseStem(recording, rules))) || [],
  };
  const files = session.filesUnderAnyName();
  if (!files.some((file) => mayBeFormat1(session, file))) return sorted;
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
