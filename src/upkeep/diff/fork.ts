// Says how the fork that a run with `liveFrom` has made differs from its original.

import { quoted } from "../../core/printable.js";
import type { Fork } from "../../runs/fork/fork.js";
import type { Run } from "../../runs/run.js";
import { readEntries } from "../../store/entries.js";
import { DEFAULT_SESSION } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";
import { redactedEntries } from "../../transcript/open-redacted.js";
import { behaviourOf, withSameStandIns } from "./behaviour.js";
import { compareSides } from "./diff-sessions.js";
import { compareDialogues } from "./divergence.js";
import { SetupEdits } from "./edits.js";
import { pairDialogues } from "./pairing.js";
import { describeFork } from "./report.js";

export async function compareFork(run: Run, { original, session, liveFrom }: Fork): Promise<string[]> {
  const { secrets } = run.scrubber;
  const sideOf = async (store: SessionStore) => {
    const entries = redactedEntries(readEntries(store).current, secrets);
    return { name: "the fork", ...(await behaviourOf(entries, run.rules)) };
  };
  const [before, after] = await withSameStandIns(await sideOf(original), await sideOf(session));
  const pairing = pairDialogues(before.dialogues, after.dialogues);
  // The rest of a pool belongs to other tests.
  if (run.options.pool || original.name === DEFAULT_SESSION) {
    pairing.removed.clear();
    before.otherCalls = after.otherCalls;
  }
  const edits = new SetupEdits();
  const diff = compareSides(before, after, edits, pairing);
  // Unlike a review of many sessions, a fork is made to see the new answer, so its wording is shown too.
  const rewordings = [...pairing.partners].flatMap(
    ([later, earlier]) => compareDialogues(earlier, later).rewording ?? [],
  );
  return [
    `Session ${quoted(original.name)} went live from message ${liveFrom}. The fork is the session ${quoted(session.name)}, in ${session.shown()}`,
    ...describeFork(diff, edits.changes, rewordings),
  ].map((line) => secrets.slugs(line));
}
