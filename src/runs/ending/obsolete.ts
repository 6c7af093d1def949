import type { Links } from "../../core/dialect.js";
import { ignoresRecordings, isOffline, mayWrite } from "../../core/modes.js";
import { plural, quoted } from "../../core/printable.js";
import { linksOf } from "../../dialects/index.js";
import { IdIndex } from "../../store/catalog/id-index.js";
import { type Marks, ownManifest, soundManifest, stillObsolete } from "../../store/marks.js";
import { DEFAULT_SESSION, withoutSlug } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";
import type { Engine } from "../engine.js";
import type { RunSettings } from "../options.js";
import type { RunReport } from "../report/journal.js";

/** The `unused` files that hold turns which the `used` ones carry on from, oldest first. An app may keep an id between runs. */
function ancestorsAmong(session: SessionStore, used: string[], unused: string[]): string[] {
  if (unused.length === 0) return [];
  const linksIn = (file: string): Links => linksOf(session.readIfSound(file));
  const links = used.map(linksIn);
  const held = new Set(links.flatMap(({ ids }) => ids));
  const wanted = new Set(links.flatMap(({ buildsOn }) => buildsOn).filter((id) => !held.has(id)));
  if (wanted.size === 0) return [];
  const index = new IdIndex();
  for (const file of unused) index.set(file, linksIn(file).ids);
  const ancestors = new Set<string>();
  // The set grows as it is walked.
  for (const id of wanted) {
    for (const file of index.holdersOf(id)) {
      ancestors.add(file);
      for (const earlier of linksIn(file).buildsOn) wanted.add(earlier);
    }
  }
  return [...ancestors].reverse();
}

/** Sorts a session's files by what a passing run did with them. One that somebody else wrote meanwhile is in neither list. */
export function surveySession(
  session: SessionStore,
  usedFiles: string[],
  { mode, toolMode }: Pick<RunSettings, "mode" | "toolMode">,
  startedAt: number,
): Marks {
  const files = new Set(session.files());
  const served = usedFiles.filter((file) => files.has(file));
  const allBut = (some: Set<string>): string[] => [...files].filter((file) => !some.has(file));
  const used = [...ancestorsAmong(session, served, allBut(new Set(served))), ...served];
  const usedNow = new Set(used);
  const unused = allBut(usedNow).filter((file) => !session.changedSince(startedAt, file));
  const isOn = { http: !ignoresRecordings(mode), tool: !ignoresRecordings(toolMode) };
  if (isOn.http && isOn.tool) return { used, obsolete: unused };
  // A run says nothing about the kind of recording that it had switched off.
  const earlier = soundManifest(session);
  const judged = (file: string): boolean => isOn[session.readIfSound(file)?.kind ?? "http"];
  return {
    used: [
      ...(earlier?.used ?? []).filter((file) => files.has(file) && !usedNow.has(file) && !judged(file)),
      ...used,
    ],
    obsolete: unused.filter((file) => judged(file) || earlier?.obsolete.includes(file)),
  };
}

/** Stands in for the origin of a run whose session is its test's own. */
export const OWN_TEST = "test";

/**
 * Narrows a survey to what the run is evidence for. A run with an origin judges only the files that this origin used before,
 * and no run judges those of another origin.
 */
export function onOwnEvidence(
  session: SessionStore,
  { used, obsolete: unused }: Marks,
  origin: string | undefined,
): Marks {
  const earlier = ownManifest(session);
  const [own, others] = [new Set<string>(), new Set<string>()];
  for (const [user, files] of [...Object.entries(earlier?.usedBy ?? {}), ...session.trash.readNotes()])
    for (const file of files) (user === (origin ?? OWN_TEST) ? own : others).add(withoutSlug(file));
  const unclaimed = unused.filter((file) => !others.has(withoutSlug(file)));
  if (origin === undefined && others.size === 0) return { used, obsolete: unused };

  const marked = new Set(earlier && stillObsolete(session, earlier));
  const isOwn = (file: string): boolean =>
    origin === undefined || (!earlier?.shared && own.has(withoutSlug(file)));
  const obsolete = unclaimed.filter((file) => marked.has(file) || isOwn(file));
  const judged = new Set([...used, ...obsolete]);
  const kept = earlier?.used.filter((file) => !judged.has(file) && session.stamp(file)) ?? [];
  const usedBy = origin === undefined ? undefined : { ...earlier?.usedBy, [origin]: used };
  return { used: [...kept, ...used], obsolete, usedBy };
}

const MAX_NAMED = 50;

export function describeUnused(session: SessionStore, files: string[]): string {
  const named = files.slice(0, MAX_NAMED).map((file) => session.shown(file));
  if (files.length > MAX_NAMED) named.push(`and ${files.length - MAX_NAMED} more`);
  return [
    `${plural(files.length, "recording")} in session ${quoted(session.name)} went unused:`,
    ...named,
  ].join("\n  ");
}

/** What to tell the user of the recordings that passing runs left unused. */
export function unusedIn({ store, settings, hints }: Engine, reports: RunReport[]): string[] {
  const { mode, toolMode = mode } = settings;
  return reports.flatMap((report) => {
    const session = store.session(report.session);
    const isPool = report.session === DEFAULT_SESSION;
    const surveys = isPool && isOffline(mode) && report.used.length > 0;
    const { obsolete } = surveys
      ? surveySession(session, report.used, { mode, toolMode }, Date.now())
      : report;
    if (obsolete.length === 0) return [];
    const advice = isPool
      ? "Other commands may need them, since that session is a pool."
      : `To remove, run${mayWrite(mode) ? "" : " once in auto, then"}: ${hints.prune}`;
    return `${describeUnused(session, obsolete)}\n${advice}`;
  });
}
