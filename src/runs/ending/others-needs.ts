// What the other commands and tests of a session need, which `record` must therefore leave as it is.

import { quoted } from "../../core/printable.js";
import { eachEntry } from "../../store/entries.js";
import { ownManifest } from "../../store/marks.js";
import { perRun, type Run } from "../run.js";
import { filesOfTurns } from "./draft.js";
import { OWN_TEST } from "./obsolete.js";

function usersOf({ session, options }: Run): { own: string[]; others: string[][] } {
  const { [options.origin ?? OWN_TEST]: own = [], ...others } = ownManifest(session)?.usedBy ?? {};
  return { own, others: Object.values(others) };
}

export function unusedByOthers(run: Run, files: string[]): string[] {
  const used = new Set(files.length > 0 ? usersOf(run).others.flat() : []);
  return files.filter((file) => !used.has(file));
}

/** What `failOnUnused` counts. One of a session's known origins does not answer for the files of the others. */
export const unexcused = (run: Run, unused: string[]): string[] =>
  usersOf(run).own.length > 0 ? unusedByOthers(run, unused) : unused;

/** The files whose answers lead to a turn that only another origin asks for. This run would not record that turn anew. */
const foundationsOfOthers = perRun((run) => {
  const { own, others } = usersOf(run);
  const isForeign = (file: string): boolean => !own.includes(file);
  const foundations = others.flatMap((files) => {
    if (!files.some(isForeign)) return [];
    const entries = [...eachEntry(run.draft.session, files, true)];
    const earlierTurns = filesOfTurns(entries).flatMap((turns) =>
      turns.slice(0, Math.max(0, turns.findLastIndex(isForeign))),
    );
    // Nothing shows which later call holds a tool's result.
    const tools = entries.flatMap(({ file, recording }) => (recording.kind === "tool" ? file : []));
    return [...earlierTurns, ...tools];
  });
  return new Set(foundations);
});

/** Whether `record` has to replay this file, since a new answer would leave another origin's later turns unreachable. */
export function keepsForOthers(run: Run, upcomingFile: () => string): boolean {
  const foundations = foundationsOfOthers(run);
  const file = foundations.size > 0 && upcomingFile();
  if (!file || !foundations.has(file)) return false;
  run.log(
    `${run.session.shown(file)} was not recorded anew, since another command or test of session ${quoted(run.session.name)} carries on from it. To renew it, delete it and run each of them.`,
  );
  return true;
}
