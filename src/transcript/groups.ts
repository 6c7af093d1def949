// Which recordings of a session have to be woven together. A tie too many costs only memory.
import { groupBy } from "../core/collections.js";
import type { Entry } from "../core/recording.js";
import { isUnfinished } from "../core/turn.js";
import { linksOf } from "../dialects/index.js";
import type { Keys } from "./candidates.js";
import { type FingerprintedStep, idsOf } from "./likeness.js";
import { linkKeysOf } from "./links.js";
import { readSteps } from "./read-steps.js";

/** 52 bits, since a number takes a fraction of a string's memory. */
function hashOf(key: string): number {
  let [high, low] = [key.length, 1];
  for (let at = 0; at < key.length; at++) {
    const code = key.charCodeAt(at);
    high = Math.imul(high ^ code, 0x9e3779b1) ^ (high >>> 15);
    low = Math.imul(low ^ code, 0x85ebca6b) ^ (low >>> 13);
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}

const hashed = ({ offers, seeks, fallback }: Keys): Keys<number> => ({
  offers: offers.map(hashOf),
  seeks: seeks.map(hashOf),
  fallback: fallback && { unless: hashOf(fallback.unless), seeks: fallback.seeks.map(hashOf) },
});

function keysOfStep(step: FingerprintedStep): Keys {
  const keys = linkKeysOf(step);
  // For `dropCopies`, and for the search that the items which it leaves may start.
  for (const sent of [...step.input, ...step.output]) {
    if (step.turn) keys.offers.push(`holds ${sent.fingerprint}`);
    else keys.seeks.push(`holds ${sent.fingerprint}`, `said ${sent.fingerprint}`, ...idsOf(sent));
  }
  return keys;
}

/** What ties one recording to others. */
export interface Ties {
  keys: Keys<number>[];
  /** Its steps are known only together with other recordings, as a poll's are. `addSteps` completes it. */
  isPartial: boolean;
}

/** Nothing for a recording that has no bearing on any conversation. */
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

/** Adds the keys of the steps that a group's entries make together. */
export function addSteps(group: Map<Entry, Ties>): void {
  for (const step of readSteps([...group.keys()]))
    if (step.entry) group.get(step.entry)?.keys.push(hashed(keysOfStep(step)));
}

/** The members in groups that no tie crosses. Both keep the order that they had. */
export function inGroups<T extends { ties: Ties }>(members: T[]): T[][] {
  const leaders = Int32Array.from(members.keys());
  const leaderOf = (member: number): number => {
    let at = member;
    // Each is pointed past its leader on the way, which keeps the paths short.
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
