import { existsSync } from "node:fs";
import type { TestModule } from "vitest/node";
import { RespoolError } from "../../core/errors.js";
import { MANIFEST_FILE } from "../../store/names.js";
import { testFileDigest, whyGone } from "../../store/owners.js";
import type { FileMeta, FileReport } from "../handover.js";
import { ownedSessions, ownerOf, setOwner } from "./owners.js";
import type { ProjectProxy } from "./project-proxy.js";

/** A line of the summary: a recording that went unused, or the session of a test that is gone. */
export interface Leftover {
  kind: "obsolete" | "pruned" | "orphan";
  path: string;
}

interface TestFile {
  path: string;
  report: FileReport;
}

/** Finds the sessions whose test is gone and, unless the run is strict, says so in their `session.json`. */
function findOrphans(proxy: ProjectProxy, files: TestFile[]): Leftover[] {
  const { store } = proxy.server.engine;
  const mayWrite = proxy.mode !== "strict";
  const ran = new Map(files.map((file) => [ownerOf(proxy, file.path).file, file]));
  const declared = new Set(files.flatMap(({ report }) => report.sessions));
  const shared = new Set(files.flatMap(({ report }) => report.shared));
  return ownedSessions(store).flatMap(({ session, owner }): Leftover[] => {
    if (shared.has(session.name) && !declared.has(session.name)) {
      // A test now names it as a shared session, and those have no owner.
      if (mayWrite) session.remove(MANIFEST_FILE);
      return [];
    }
    if (owner.project !== proxy.prefix) return [];
    const orphan: Leftover = { kind: "orphan", path: session.shown() };
    const file = ran.get(owner.file);
    if (!file) return whyGone(store.root, owner) ? [orphan] : [];
    const mayExist =
      declared.has(session.name) ||
      file.report.skippedSuites.some((suite) => session.name.startsWith(`${suite}/`));
    if (mayWrite)
      setOwner(session, { ...owner, absentFrom: mayExist ? undefined : testFileDigest(file.path) });
    return mayExist ? [] : [orphan];
  });
}

/** After a vitest run: notes whose each session is, and finds what is no longer needed. It deletes no recording. */
export function reviewSessions(
  proxy: ProjectProxy,
  modules: readonly TestModule[],
  passed: boolean,
  onProblem: (message: string) => void,
): Leftover[] {
  const { store } = proxy.server.engine;
  const files = modules.flatMap((module) => {
    const report = (module.meta() as FileMeta)["respool:report"];
    return report && existsSync(module.moduleId) ? [{ path: module.moduleId, report }] : [];
  });
  const unused = files
    .flatMap(({ report }) => report.unused)
    .flatMap(({ session, files, pruned }) =>
      files.map(
        (file): Leftover => ({
          kind: pruned ? "pruned" : "obsolete",
          path: store.session(session).shown(file),
        }),
      ),
    );
  try {
    for (const { path, report } of files) {
      for (const session of report.written) setOwner(store.session(session), ownerOf(proxy, path));
    }
    for (const { session, pruned } of files.flatMap(({ report }) => report.unused)) {
      if (pruned) store.removeIfEmpty(store.session(session));
    }
    return passed && files.length > 0 ? [...unused, ...findOrphans(proxy, files)] : unused;
  } catch (error) {
    if (!(error instanceof RespoolError)) throw error;
    onProblem(error.message);
    return unused;
  }
}
