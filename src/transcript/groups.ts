// Finds the recordings of a session that have to be woven together. Grouping unrelated ones is safe; it only uses
// more memory.
import { groupBy } from "../core/collections.js";
import { digest } from "../core/digest.js";
import type { Entry } from "../core/recording.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { withProgress } from "../core/system/progress.js";
import { isUnfinished } from "../core/turn.js";
import { linksOf } from "../dialects/index.js";
import { type FingerprintedStep, idsOf } from "./likeness.js";
import { linkKeysOf } from "./links.js";
import type { Keys } from "./parent-index.js";
import { readSteps } from "./read-steps.js";

/** The first 52 bits of the key's digest. A number takes far less memory than a string. */
const hashOf = (key: string): number => Number.parseInt(digest(key).slice(0, 13), 16);

const hashed = ({ offers, seeks, fallback }: Keys): Keys<number> => ({
  offers: offers.map(hashOf),
  seeks: seeks.map(hashOf),
  fallback: fallback && { unless: hashOf(fallback.unless), seeks: fallback.seeks.map(hashOf) },
});

function keysOfStep(step: FingerprintedStep): Keys {
  const keys = linkKeysOf(step);
  // `dropCopies` compares stored items with those of turns, and the items that it leaves may continue a turn.
  for (const sent of [...step.input, ...step.output]) {
    if (step.turn) keys.offers.push(`holds ${sent.fingerprint}`);
    else keys.seeks.push(`holds ${sent.fingerprint}`, `said ${sent.fingerprint}`, ...idsOf(sent));
  }
  return keys;
}

/** What ties one recording to others. */
export interface Ties {
  keys: Keys<number>[];
  /** The recording's steps can be read only together with other recordings, as a poll's can. */
  isPartial: boolean;
}

/** Returns nothing for a recording that has no bearing on any conversation. */
export function tiesOf(entry: Entry): Ties | undefined {
  const steps = readSteps([entry]);
  const { ids, read } = linksOf(entry.recording);
  if (steps.length === 0 && ids.length === 0) return undefined;
  const items = steps.flatMap(({ input, output }) => [...input, ...output].map(({ item }) => item));
  const references = items.filter(({ kind }) => kind === "reference");
  const named = (found: (string | undefined)[]): string[] => found.flatMap((id) => (id ? `id ${id}` : []));
  const byId = {
    offers: named([
      ...new Set([...ids, ...items.map(({ id }) => id), ...steps.map(({ turn }) => turn?.responseId)]),
    ]),
    seeks: named([read, ...references.map(({ id }) => id)]),
  };
  const isPartial = byId.seeks.length > 0 || steps.some(({ turn }) => isUnfinished(turn?.status));
  return { keys: [byId, ...(isPartial ? [] : steps.map(keysOfStep))].map(hashed), isPartial };
}

/** Parts the members into groups that no tie crosses, by union-find. Groups and members keep their order. */
function inGroups<T extends { ties: Ties }>(members: T[]): T[][] {
  const leaders = Int32Array.from(members.keys());
  const leaderOf = (member: number): number => {
    let at = member;
    // Pointing each member past its leader on the way keeps the paths short.
    for (; leaders[at] !== at; at = leaders[at] as number)
      leaders[at] = leaders[leaders[at] as number] as number;
    return at;
  };
  const eachKeys = (visit: (keys: Keys<number>, member: number) => void): void => {
    for (const [member, { ties }] of members.entries()) for (const keys of ties.keys) visit(keys, member);
  };

  const NOBODY = -1;
  const offeredBy = new Map<number, number>();
  eachKeys(({ seeks, fallback }) => {
    for (const key of [...seeks, ...(fallback?.seeks ?? [])]) offeredBy.set(key, NOBODY);
  });
  eachKeys(({ offers }, member) => {
    for (const key of offers) if (offeredBy.has(key)) offeredBy.set(key, member);
  });
  const isOffered = (key: number): boolean => (offeredBy.get(key) ?? NOBODY) !== NOBODY;
  const found = new Set<number>();
  const tie = (member: number, key: number): void => {
    found.add(key);
    leaders[leaderOf(member)] = leaderOf(offeredBy.get(key) ?? member);
  };
  eachKeys(({ seeks, fallback }, member) => {
    const sought = fallback && !isOffered(fallback.unless) ? [...seeks, ...fallback.seeks] : seeks;
    for (const key of sought) if (isOffered(key)) tie(member, key);
  });
  eachKeys(({ offers }, member) => {
    for (const key of offers) if (found.has(key)) tie(member, key);
  });
  const groups = groupBy([...members.keys()], leaderOf);
  return Array.from(groups.values(), (group) => group.map((member) => members[member] as T));
}

/** Groups the entries by their ties, and then frees the ties. An entry without any is in no group. */
export async function groupsOf<T extends { ties: Ties | undefined; load(): Entry }>(
  entries: T[],
): Promise<T[][]> {
  const tied = entries.filter((entry): entry is T & { ties: Ties } => entry.ties !== undefined);
  const groups = inGroups(tied);
  const partial = groups.filter((group) => group.some(({ ties }) => ties.isPartial));
  for (const group of withProgress("Following references", partial)) {
    const loaded = new Map(group.map((entry) => [entry.load(), entry.ties]));
    for (const step of readSteps([...loaded.keys()]))
      if (step.entry) loaded.get(step.entry)?.keys.push(hashed(keysOfStep(step)));
    await pauseIfBusy();
  }
  const complete = partial.length > 0 ? inGroups(tied) : groups;
  for (const entry of entries) entry.ties = undefined;
  return complete;
}
