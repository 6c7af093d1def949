import type { Settings } from "../../config/settings.js";
import { groupBy } from "../../core/collections.js";
import { RespoolError } from "../../core/errors.js";
import { canonicalJson } from "../../core/json/values.js";
import { plural, quoted } from "../../core/printable.js";
import type { Entry, Recording } from "../../core/recording.js";
import type { Conversation } from "../../core/turn.js";
import { reportOnFormat1 } from "../../format-1/report.js";
import { isCapturedName, keyStemOf, stemOf } from "../../store/names.js";
import { whileLocked } from "../../store/staging.js";
import type { SessionStore } from "../../store/store.js";
import { sessionOf } from "../../transcript/session.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import { chooseNames } from "../rekey/naming.js";
import { gather, hasFailed, isMadeGood, startOf } from "./gather.js";
import { Rekeyer } from "./rekeyer.js";
import { relatedCalls, type SideCall, sideCallsIn } from "./related.js";

/** A session that conversations are taken from. */
export interface Source {
  session: SessionStore;
  chosen: Conversation[];
  /** All of its conversations were chosen, so every other call in it belongs to one of them. */
  isWhole: boolean;
  /** The files that are known to be turns or executions of a conversation, chosen or not. */
  known: ReadonlySet<string | undefined>;
}

export interface Extracted {
  /** The copied conversations, in the order in which a test must go through them. */
  conversations: Conversation[];
  recordings: Recording[];
  /** How many of them the session did not hold already. */
  added: number;
  /** How many failed attempts were left out. */
  retried: number;
}

const beginningOf = ({ turns }: Conversation): number => startOf(turns[0]?.entry);

/** The calls beside its turns that go with each conversation. `chosen` is sorted by time. */
function sideCallsOf(
  { session, isWhole, known }: Source,
  chosen: Conversation[],
): Map<Conversation, SideCall[]> {
  const calls = sideCallsIn(session, known);
  const shares = new Map(chosen.map((conversation) => [conversation, relatedCalls(conversation, calls)]));
  const claimed = new Set([...shares.values()].flat());
  for (const call of isWhole ? calls.filter((other) => !claimed.has(other)) : []) {
    const owner = chosen.findLast((conversation) => beginningOf(conversation) <= call.startedAt) ?? chosen[0];
    if (owner) shares.get(owner)?.push(call);
  }
  return shares;
}

interface Part {
  conversation: Conversation;
  entries: Entry[];
  /** The files of format 1 in its source that can take today's key. */
  upgradable: { has(file: string): boolean };
}

async function partsOf(source: Source, settings: Settings): Promise<Part[]> {
  const { session } = source;
  const turns = source.chosen.flatMap((conversation) => conversation.turns);
  // A reply that broke off midway ends a conversation of its own, beside that of its retry.
  const chosen = source.chosen
    .filter((conversation) => !conversation.turns.slice(-1).some((last) => isMadeGood(last, turns)))
    .sort((a, b) => beginningOf(a) - beginningOf(b));
  const { upgradable } = await reportOnFormat1(session, settings);
  const listed = new Set<string | undefined>();
  return [...sideCallsOf(source, chosen)].map(([conversation, calls]) => {
    const others = calls.flatMap(({ file }) => {
      const recording = session.read(file);
      return recording ? { file, recording } : [];
    });
    return { conversation, upgradable, entries: gather(conversation, others, listed) };
  });
}

/** A capture does not keep what a tool's `key` in code made of the input, so the copy must be found by the input alone. */
const withoutKey = (captured: Recording): Recording =>
  captured.kind === "tool" && !captured.remote
    ? { ...captured, inferred: true, version: undefined }
    : captured;

/** The copies by their file names. Requests that are the same get their takes in the order of the parts. */
async function copiesOf(parts: Part[], session: string, settings: Settings): Promise<Map<string, Recording>> {
  const rekeyer = new Rekeyer(settings, session);
  const keyed: { recording: Recording; stem: string }[] = [];
  for (const { entries, upgradable } of parts) {
    for (const { file = "", recording: stored } of entries) {
      const copy = isCapturedName(file) ? withoutKey(stored) : stored;
      const { recording, stem = stemOf(file) } = await rekeyer.apply(copy, upgradable.has(file));
      keyed.push({ recording, stem: keyStemOf(stem) });
    }
  }
  const { names } = chooseNames(
    keyed.map(({ recording, stem }, index) => ({
      file: `${index}`,
      stem,
      evidence: recording.evidence,
      content: "",
    })),
  );
  return new Map(keyed.map(({ recording }, index) => [names.get(`${index}`) as string, recording]));
}

/** Tells one call from another, whichever version of respool copied it. */
const callOf = (recording: Recording): string =>
  canonicalJson([
    recording.recordedAt,
    recording.kind === "http" ? recording.response.body : recording.toolName,
  ]);

/** Adds all that is missing or none of it, and returns how many files that was. */
function addMissing(target: SessionStore, copies: Map<string, Recording>): number {
  const isCopy = (file: string): boolean => {
    const [held, copy] = [target.readIfSound(file), copies.get(file)];
    return held !== undefined && copy !== undefined && callOf(held) === callOf(copy);
  };
  const held = groupBy(target.allFiles(), isCopy);
  const [same, others = []] = [new Set(held.get(true)), held.get(false)];
  const missing = [...copies].filter(([file]) => !same.has(file));
  // The other recordings could answer this conversation's requests with another conversation's replies.
  if (missing.length > 0 && others.length > 0) {
    throw new RespoolError(
      "session_taken",
      `Session ${quoted(target.name)} holds ${plural(others.length, "other recording")}, so nothing was extracted. Give --to a new name, or delete ${target.shown()} first.`,
    );
  }
  return target.createAllOrNone((create) => {
    for (const [file, recording] of missing) create([file], recording);
  });
}

/** Copies the chosen conversations into `target`, so that they replay there one after another. */
export async function extract(
  sources: Source[],
  target: SessionStore,
  settings: Settings,
): Promise<Extracted> {
  const parts: Part[] = [];
  for (const source of sources) parts.push(...(await partsOf(source, settings)));
  parts.sort((a, b) => beginningOf(a.conversation) - beginningOf(b.conversation));
  const copies = await copiesOf(parts, target.name, settings);
  const added = await whileLocked(target, () => addMissing(target, copies));
  if (added > 0) keepTranscript(target, settings, [], true);
  const { conversations } = sessionOf(
    target.name,
    Array.from(copies, ([file, recording]) => ({ file, recording })),
  );
  const failuresIn = (all: Conversation[]): number =>
    new Set(all.flatMap(({ turns }) => turns.filter(hasFailed))).size;
  const retried = failuresIn(sources.flatMap(({ chosen }) => chosen)) - failuresIn(conversations);
  return { conversations, recordings: [...copies.values()], added, retried };
}
