// After a test runner's run: whose each session is, and what is no longer needed. It deletes only the former
// sessions of tests that have taken their recordings with them.

import { statSync } from "node:fs";
import { posix } from "node:path";
import * as z from "zod";
import { RespoolError } from "../../core/errors.js";
import type { SecretSettings } from "../../redaction/secrets.js";
import { isMerging } from "../../store/git-merge.js";
import type { Owner } from "../../store/manifest.js";
import {
  dropDamagedManifest,
  hasTranscript,
  ownManifest,
  removeManifest,
  setOwner,
} from "../../store/marks.js";
import { isForkName, slugIn } from "../../store/names.js";
import { lastTitle, pathFrom, TestFileTexts, testFileDigest, whyGone } from "../../store/owners.js";
import type { SessionStore, Store } from "../../store/store.js";
import { keepTranscript } from "../../transcript/transcript-file.js";
import type { Leftover } from "./leftovers.js";
import { findMarked, remove } from "./removal.js";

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
  return { file: pathFrom(store.root, testFile), config: config && pathFrom(store.root, config), project };
}

/** Finds the sessions whose test is gone and, if it may write, says so in their `session.json`. */
function findOrphans(store: Store, suite: SuiteReport, mayWrite: boolean): SessionStore[] {
  const { files } = suite;
  const ran = new Map(files.map((file) => [ownerOf(store, suite, file.path).file, file]));
  const ranByFolder = new Map([...ran.keys()].map((file) => [posix.dirname(file), file]));
  // The store takes secrets out of a session's name.
  const declared = new Set(
    files.flatMap(({ report }) => report.sessions.map((name) => store.session(name).name)),
  );
  const shared = new Set(files.flatMap(({ report }) => report.shared));
  const texts = new TestFileTexts();
  // A declared session is no orphan, so it is read only to mend its manifest.
  const sessions = store.sessions().filter(({ name }) => mayWrite || !declared.has(name));
  return sessions.filter((session) => {
    const owner = ownManifest(session)?.test;
    if (!owner) return false;
    if (shared.has(session.name) && !declared.has(session.name)) {
      // A test now names it as a shared session, and those have no owner.
      if (mayWrite) removeManifest(session);
      return false;
    }
    if (owner.project !== suite.project) return false;
    const file = ran.get(owner.file);
    if (!file) {
      // Where a project has no config file, a test file in the same folder shows that the tests are here.
      // So does the file that the test has moved to.
      const witness = ranByFolder.get(posix.dirname(owner.file)) ?? (owner.movedTo && [...ran.keys()][0]);
      const located = { ...owner, config: owner.config ?? witness };
      if (!whyGone(store.root, located)) return false;
      if (mayWrite) setOwner(session, located);
      return true;
    }
    // pytest declares no fixtures, so only the file's text shows that one was renamed.
    const wasRenamed = owner.movedTo !== undefined && owner.spelled && !texts.spells(file.path, session.name);
    const mayExist =
      declared.has(session.name) ||
      (!wasRenamed && file.report.skippedSuites.some((name) => session.name.startsWith(`${name}/`)));
    if (mayWrite)
      setOwner(session, { ...owner, absentFrom: mayExist ? undefined : testFileDigest(file.path) });
    return !mayExist;
  });
}

/** Tells recordings apart by what a copy keeps, and what `accept` keeps too. */
const originOf = (session: SessionStore, file: string): string =>
  `${slugIn(file)} ${session.readIfSound(file)?.recordedAt}`;

/** Whether the orphan's heir uses all its recordings, so that no other test can be waiting for one. */
function hasMoved(store: Store, orphan: SessionStore): boolean {
  const { test, obsolete = [] } = ownManifest(orphan) ?? {};
  if (test?.movedTo === undefined) return false;
  const heir = store.session(test.movedTo);
  const used = ownManifest(heir)?.used ?? [];
  // A fixture's teardown never lists what it uses, so there its title must show that the copies are its own.
  const kept = used.length === 0 && lastTitle(heir.name) === lastTitle(orphan.name) ? heir.files() : used;
  const taken = new Set(kept.map((file) => originOf(heir, file)));
  return orphan.files().every((file) => obsolete.includes(file) || taken.has(originOf(orphan, file)));
}

/** A merge may touch the sessions of tests that did not run, too. */
function mendAfterMerge(store: Store, settings: SecretSettings): void {
  for (const session of store.sessions())
    if ((dropDamagedManifest(session) || isMerging(store.root)) && hasTranscript(session))
      keepTranscript(session, settings);
}

export async function reviewSessions(
  { store, settings }: { store: Store; settings: SecretSettings },
  suite: SuiteReport,
  mayWrite: boolean,
  onProblem: (message: string) => void,
): Promise<Leftover[]> {
  const unused = suite.files.flatMap(({ report }) => report.unused);
  const leftovers = unused.flatMap(({ session, files, pruned }): Leftover[] =>
    files.map((file) => ({ kind: pruned ? "pruned" : "obsolete", path: store.session(session).shown(file) })),
  );
  const files = suite.files.filter(({ path }) => statSync(path, { throwIfNoEntry: false })?.isFile());
  try {
    const texts = new TestFileTexts();
    for (const { path, report } of files) {
      for (const name of report.written.filter((written) => !isForkName(written))) {
        const session = store.session(name);
        const spelled = texts.spells(path, session.name) || undefined;
        setOwner(session, { ...ownerOf(store, suite, path), spelled });
      }
    }
    if (mayWrite) mendAfterMerge(store, settings);
    for (const { session, pruned } of unused) if (pruned) store.removeIfEmpty(store.session(session));
    if (!suite.passed || files.length === 0) return leftovers;
    for (const orphan of findOrphans(store, { ...suite, files }, mayWrite)) {
      const mayGo = mayWrite && hasMoved(store, orphan);
      const [removal] = mayGo ? findMarked(store, orphan.name).removals : [];
      if (removal) await remove(store, removal, settings);
      else leftovers.push({ kind: "orphan", path: orphan.shown() });
    }
  } catch (error) {
    if (!(error instanceof RespoolError)) throw error;
    onProblem(error.message);
  }
  return leftovers;
}
