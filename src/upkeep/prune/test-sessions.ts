// After a test runner's run: whose each session is, and what is no longer needed. It deletes no recording.

import { statSync } from "node:fs";
import { posix, relative, sep } from "node:path";
import * as z from "zod";
import { RespoolError } from "../../core/errors.js";
import { ifSound } from "../../store/format.js";
import { MANIFEST_VERSION, type Owner } from "../../store/manifest.js";
import { ownManifest, removeManifest } from "../../store/marks.js";
import { testFileDigest, whyGone } from "../../store/owners.js";
import type { SessionStore, Store } from "../../store/store.js";
import type { Leftover } from "./leftovers.js";

const names = z.array(z.string().min(1));

const fileReportSchema = z.strictObject({
  /** The session of every test and hook in the file, whether it ran or not. */
  sessions: names,
  /** The sessions that its tests name and share. */
  shared: names,
  /** The names of suites, such as skipped ones, that may not have declared all their sessions. */
  skippedSuites: names,
  /** Its own sessions that hold recordings, and that this run was allowed to write to. */
  written: names,
  unused: z.array(z.strictObject({ session: z.string().min(1), files: names, pruned: z.boolean() })),
});
/** What a runner learned of one test file. */
export type FileReport = z.infer<typeof fileReportSchema>;

export const suiteReportSchema = z.strictObject({
  files: z.array(z.strictObject({ path: z.string(), report: fileReportSchema })),
  /** The path of the runner's config file. */
  config: z.string().optional(),
  project: z.string().optional(),
  passed: z.boolean(),
});
export type SuiteReport = z.infer<typeof suiteReportSchema>;

function ownerOf(store: Store, { config, project }: SuiteReport, testFile: string): Owner {
  const fromRecordings = (path: string): string => relative(store.root, path).replaceAll(sep, "/");
  return { file: fromRecordings(testFile), config: config && fromRecordings(config), project };
}

/** Writes only when the owner differs, so that a replay never dirties a checkout. */
function setOwner(session: SessionStore, test: Owner): void {
  const {
    used = [],
    obsolete = [],
    obsoleteDates,
    usedBy,
    shared,
    test: earlier,
  } = ownManifest(session) ?? {};
  const fields = ["file", "config", "project", "absentFrom"] as const;
  if (fields.every((field) => earlier?.[field] === test[field])) return;
  session.writeManifest({
    respool: MANIFEST_VERSION,
    session: session.name,
    test,
    used,
    obsolete,
    obsoleteDates,
    usedBy,
    shared,
  });
}

/** The sessions that belong to a test. A damaged manifest fails its own test, and must not fail a run of others. */
function ownedSessions(sessions: SessionStore[]): { session: SessionStore; owner: Owner }[] {
  return sessions.flatMap((session) => {
    const owner = ifSound(() => ownManifest(session))?.test;
    return owner ? [{ session, owner }] : [];
  });
}

/** Finds the sessions whose test is gone and, if it may write, says so in their `session.json`. */
function findOrphans(store: Store, suite: SuiteReport, mayWrite: boolean): Leftover[] {
  const { files } = suite;
  const ran = new Map(files.map((file) => [ownerOf(store, suite, file.path).file, file]));
  const ranByFolder = new Map([...ran.keys()].map((file) => [posix.dirname(file), file]));
  const declared = new Set(files.flatMap(({ report }) => report.sessions));
  const shared = new Set(files.flatMap(({ report }) => report.shared));
  // A declared session is no orphan, so it is read only to mend its manifest.
  const sessions = store.sessions().filter(({ name }) => mayWrite || !declared.has(name));
  return ownedSessions(sessions).flatMap(({ session, owner }): Leftover[] => {
    if (shared.has(session.name) && !declared.has(session.name)) {
      // A test now names it as a shared session, and those have no owner.
      if (mayWrite) removeManifest(session);
      return [];
    }
    if (owner.project !== suite.project) return [];
    const orphan: Leftover = { kind: "orphan", path: session.shown() };
    const file = ran.get(owner.file);
    if (!file) {
      // Where a project has no config file, a test file in the same folder shows that the tests are here.
      const located = { ...owner, config: owner.config ?? ranByFolder.get(posix.dirname(owner.file)) };
      if (!whyGone(store.root, located)) return [];
      if (mayWrite) setOwner(session, located);
      return [orphan];
    }
    const mayExist =
      declared.has(session.name) ||
      file.report.skippedSuites.some((name) => session.name.startsWith(`${name}/`));
    if (mayWrite)
      setOwner(session, { ...owner, absentFrom: mayExist ? undefined : testFileDigest(file.path) });
    return mayExist ? [] : [orphan];
  });
}

export function reviewSessions(
  { store }: { store: Store },
  suite: SuiteReport,
  mayWrite: boolean,
  onProblem: (message: string) => void,
): Leftover[] {
  const unused = suite.files.flatMap(({ report }) => report.unused);
  const leftovers = unused.flatMap(({ session, files, pruned }) =>
    files.map(
      (file): Leftover => ({
        kind: pruned ? "pruned" : "obsolete",
        path: store.session(session).shown(file),
      }),
    ),
  );
  const files = suite.files.filter(({ path }) => statSync(path, { throwIfNoEntry: false })?.isFile());
  try {
    for (const { path, report } of files) {
      for (const session of report.written) setOwner(store.session(session), ownerOf(store, suite, path));
    }
    for (const { session, pruned } of unused) if (pruned) store.removeIfEmpty(store.session(session));
    if (!suite.passed || files.length === 0) return leftovers;
    return [...leftovers, ...findOrphans(store, { ...suite, files }, mayWrite)];
  } catch (error) {
    if (!(error instanceof RespoolError)) throw error;
    onProblem(error.message);
    return leftovers;
  }
}
