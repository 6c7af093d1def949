import { ancestorsAmong } from "../dialects/responses/state/ancestors.js";
import { FORMAT_VERSION } from "../store/format.js";
import { listsSameFiles, type Manifest } from "../store/manifest.js";
import { MANIFEST_FILE } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import type { RunSettings } from "./options.js";

/** Sorts a session's files by what a passing run did with them. */
export function surveySession(
  session: SessionStore,
  usedFiles: string[],
  { mode, toolMode }: RunSettings,
): Pick<Manifest, "used" | "obsolete"> {
  const files = new Set(session.files());
  const served = usedFiles.filter((file) => files.has(file));
  const allBut = (some: Set<string>): string[] => [...files].filter((file) => !some.has(file));
  const used = [...ancestorsAmong(session, served, allBut(new Set(served))), ...served];
  const usedNow = new Set(used);
  const unused = allBut(usedNow);
  if (mode !== "off" && toolMode !== "off") return { used, obsolete: unused };
  // A run says nothing about the kind of recording that it had switched off.
  const earlier = session.readManifest();
  const judged = (file: string): boolean =>
    (session.readIfSound(file)?.kind === "tool" ? toolMode : mode) !== "off";
  return {
    used: [
      ...(earlier?.used ?? []).filter((file) => files.has(file) && !usedNow.has(file) && !judged(file)),
      ...used,
    ],
    obsolete: unused.filter((file) => judged(file) || earlier?.obsolete.includes(file)),
  };
}

/** Leaves `session.json` alone when its sets hold, so that a replay never dirties a checkout. */
export function keepManifest(session: SessionStore, lists: Pick<Manifest, "used" | "obsolete">): void {
  const earlier = session.readManifest();
  const manifest: Manifest = {
    respool: FORMAT_VERSION,
    session: session.name,
    test: earlier?.test,
    ...lists,
  };
  if (lists.used.length + lists.obsolete.length === 0) session.remove(MANIFEST_FILE);
  else if (!earlier || !listsSameFiles(earlier, manifest)) session.writeManifest(manifest);
}
