// Compares every session with its version at the ref.
import { addCosts, type TotalCost } from "../../core/dollars.js";
import type { Prices } from "../../core/prices.js";
import { httpRecordingOf } from "../../core/recording.js";
import { linksOf, recordedSpending } from "../../dialects/index.js";
import type { Rules } from "../../matching/rules.js";
import type { Secrets } from "../../redaction/secrets.js";
import { listed, withUsageOnce } from "../../store/catalog/listing.js";
import type { StoredEntry } from "../../store/entries.js";
import { isDamage, orDamage } from "../../store/format.js";
import { ASPECTS, type Aspect } from "../../transcript/comparison/changes.js";
import { safeSessionName } from "../../transcript/safe-names.js";
import { type Behaviour, behaviourOf, withSameStandIns } from "./behaviour.js";
import { compareDialogues, compareOtherCalls, type Divergence } from "./divergence.js";
import { SetupEdits, type SharedChange } from "./edits.js";
import { openingOf, outdatedFiles, pairDialogues, pairSessions } from "./pairing.js";
import { withoutSuperseded } from "./superseded.js";
import { type Recorded, readVersion, type Versions } from "./versions.js";

export interface SessionDiff {
  session: string;
  result: "same" | "reworded" | "changed" | "added" | "removed";
  aspects: Aspect[];
  /** Its name at the ref, when it was renamed or moved. */
  renamedFrom?: string;
  /** How many of its answers were accepted. They say nothing of how the model takes the new set-up. */
  accepted?: number;
  divergences?: Divergence[];
  /** In a changed session, how many other conversations differ only in their text. */
  reworded?: number;
  /** The first questions of the conversations that only one side has. */
  conversations?: { added: string[]; removed: string[] };
}

export interface Spending extends TotalCost {
  tokens: number;
}

export interface Diff {
  changes: SharedChange[];
  sessions: SessionDiff[];
  /** The sessions that could not be compared. */
  damaged: { session: string; side: "before" | "after"; problem: string }[];
  /** What the calls used, in the sessions whose files differ. */
  spending: { before: Spending; after: Spending };
}

type DiffSettings = Rules & { prices?: Prices };

interface Side extends Behaviour {
  name: string;
  accepted?: number;
  movedTo?: string;
}

function addSpending(sum: Spending, entries: StoredEntry[], prices?: Prices): Spending {
  const calls = entries.map(({ file, recording }) => ({
    ...listed(file, recording, linksOf(recording)),
    ...recordedSpending(recording, prices),
  }));
  const paid = withUsageOnce(calls).filter(({ tokens }) => tokens);
  return {
    tokens: paid.reduce((total, { tokens = 0 }) => total + tokens, sum.tokens),
    ...addCosts([sum, ...paid.map(({ costUsd }) => ({ costUsd, unpriced: costUsd === undefined ? 1 : 0 }))]),
  };
}

export function compareSides(
  before: Side,
  after: Side,
  edits: SetupEdits,
  { partners, added, removed } = pairDialogues(before.dialogues, after.dialogues),
): SessionDiff {
  const findings = [
    ...after.dialogues.flatMap((later) => {
      const earlier = partners.get(later);
      return earlier ? compareDialogues(earlier, later) : [];
    }),
    compareOtherCalls(before.otherCalls, after.otherCalls),
  ];
  // The turns of a session mostly repeat one edit, and its branches one divergence.
  for (const change of distinct(findings.flatMap(({ setup }) => setup))) edits.add(after.name, change);
  const divergences = distinct(findings.flatMap(({ divergence }) => divergence ?? []));
  const aspects = ASPECTS.filter((aspect) => findings.some(({ aspects }) => aspects.includes(aspect)));
  const hasUnpaired = added.size + removed.size > 0;
  const isChanged = divergences.length > 0 || hasUnpaired;
  const reworded = findings.filter(({ aspects, divergence }) => aspects.length > 0 && !divergence).length;
  const wording = aspects.length > 0 ? "reworded" : "same";
  return {
    session: after.name,
    result: isChanged ? "changed" : wording,
    aspects,
    renamedFrom: before.name === after.name ? undefined : before.name,
    accepted: after.accepted,
    divergences: divergences.length > 0 ? divergences : undefined,
    reworded: isChanged && reworded > 0 ? reworded : undefined,
    conversations: hasUnpaired
      ? { added: [...added].map(openingOf), removed: [...removed].map(openingOf) }
      : undefined,
  };
}

const distinct = <T>(values: T[]): T[] => [
  ...new Map(values.map((value) => [JSON.stringify(value), value])).values(),
];

async function diffOnce(
  { untouched, touched }: Versions,
  settings: DiffSettings,
  secrets: Secrets,
): Promise<Diff> {
  const shownName = (name: string): string => secrets.slugs(safeSessionName(name, secrets));
  const sessions = untouched.map(
    (name): SessionDiff => ({ session: shownName(name), result: "same", aspects: [] }),
  );
  const damaged: Diff["damaged"] = [];
  const spending = { before: { tokens: 0, unpriced: 0 }, after: { tokens: 0, unpriced: 0 } };
  const edits = new SetupEdits();
  const alone = { before: [] as Side[], after: [] as Side[] };
  const newNames = new Set(touched.flatMap(({ name, before }) => (before ? [] : (name ?? []))));

  for (const session of touched) {
    const sound = new Map<"before" | "after", Recorded>();
    const damagedSoFar = damaged.length;
    for (const side of ["before", "after"] as const) {
      const version = session[side];
      if (!version) continue;
      const read = orDamage(version.place, () => readVersion(version, secrets));
      if (isDamage(read))
        damaged.push({
          session: shownName(session.name ?? read.file),
          side,
          problem: secrets.slugs(read.problem),
        });
      else if (read.entries.length > 0) sound.set(side, read);
    }
    // With a file missing, the rest would read as a change of behaviour.
    if (damaged.length > damagedSoFar) continue;

    // A renamed test's old folder stays until a run shows that the test is gone.
    const heir = sound.get("after")?.movedTo;
    const movedTo = heir !== undefined && newNames.has(heir) ? shownName(heir) : undefined;
    if (movedTo) sound.delete("after");

    const current = withoutSuperseded(sound.get("before")?.entries ?? [], sound.get("after")?.entries ?? []);
    const sideOf = async (side: "before" | "after"): Promise<Side | undefined> => {
      const read = sound.get(side);
      if (!read) return undefined;
      const accepted = current[side].filter((entry) => httpRecordingOf(entry)?.accepted).length || undefined;
      const name = shownName(session.name ?? read.name);
      return { name, movedTo, accepted, ...(await behaviourOf(current[side], settings)) };
    };
    const sides = { before: await sideOf("before"), after: await sideOf("after") };
    if (sides.before && sides.after) {
      const [before, after] = await withSameStandIns(sides.before, sides.after);
      const pairing = pairDialogues(before.dialogues, after.dialogues);
      sessions.push(compareSides(before, after, edits, pairing));
      const outdated = outdatedFiles(pairing, after.dialogues);
      current.after = current.after.filter(({ file }) => !outdated.has(file));
    } else if (sides.before) alone.before.push(sides.before);
    else if (sides.after) alone.after.push(sides.after);
    for (const side of sound.keys())
      spending[side] = addSpending(spending[side], current[side], settings.prices);
  }

  const { partners, added, removed } = pairSessions(alone.before, alone.after);
  for (const [after, before] of partners)
    sessions.push(compareSides(...(await withSameStandIns(before, after)), edits));
  for (const { name, accepted } of added)
    sessions.push({ session: name, result: "added", aspects: [], accepted });
  for (const { name } of removed) sessions.push({ session: name, result: "removed", aspects: [] });
  sessions.sort((a, b) => Number(a.session > b.session) - Number(a.session < b.session));
  return { changes: edits.changes, sessions, damaged, spending };
}

export async function diffSessions(
  versions: Versions,
  settings: DiffSettings,
  secrets: Secrets,
): Promise<Diff> {
  const known = secrets.generation;
  const diff = await diffOnce(versions, settings, secrets);
  // A recording may reveal a secret that one read earlier holds too. A second reading hides it in both.
  return secrets.generation === known ? diff : diffOnce(versions, settings, secrets);
}
