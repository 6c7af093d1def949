import { digest } from "../../core/digest.js";
import { kindOfError, RespoolError } from "../../core/errors.js";
import { canonicalJson } from "../../core/json/values.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { withProgress } from "../../core/system/progress.js";
import { reportOnFormat1 } from "../../format-1/report.js";
import type { Rules } from "../../matching/rules.js";
import { secretsOf } from "../../redaction/secrets.js";
import { inSessionOrder } from "../../store/entries.js";
import type { Manifest } from "../../store/manifest.js";
import { mapUsedBy, renameNotes } from "../../store/marks.js";
import { keyStemOf, parseFileName } from "../../store/names.js";
import { Staging, whileLocked } from "../../store/staging.js";
import type { SessionStore } from "../../store/store.js";
import { writing } from "../../store/writing.js";
import { keepTranscript, transcriptChange } from "../../transcript/transcript-file.js";
import { chooseNames, type FileToName, type Naming, withSafeName } from "./naming.js";
import { Rescrubber } from "./rescrub.js";
import { rekeyTrashed, tookSomethingOut } from "./trashed.js";

const RETRIES = 3;

export interface SessionRekeyed {
  recordings: number;
  changes: { from: string; to: string; rewritten: boolean; copy: boolean }[];
  /** The files that something was taken out of, by their old names. */
  scrubbed: Set<string>;
  collisions: Naming["collisions"];
  /** Tool recordings that keep their name, because their key was made from values that they do not hold. */
  pinned: string[];
  /** Whether `transcript.md` changes. */
  transcript: boolean;
}

/** Current recordings in the order of their run, then obsolete ones. Only their names are kept in memory. */
async function inOrderOfRun(session: SessionStore, manifest: Manifest | undefined): Promise<string[]> {
  const entries: { file: string; recordedAt: string }[] = [];
  for (const file of withProgress("Reading recordings", session.filesUnderAnyName())) {
    // A file of another name is the user's own, unless it reads as a recording.
    const recording = parseFileName(file) ? session.read(file) : session.readIfSound(file);
    if (recording) entries.push({ file, recordedAt: recording.recordedAt });
    // The lock is renewed in these pauses.
    await pauseIfBusy();
  }
  return inSessionOrder(entries, manifest, ({ recordedAt }) => recordedAt).map(({ file }) => file);
}

function renamedManifest(manifest: Manifest, { names }: Naming): Manifest {
  const used = new Set(manifest.used.map((file) => names.get(file) ?? file));
  // An obsolete file that is gone must not condemn the one that now has its name.
  const taken = new Set(names.values());
  const obsolete = new Set(
    manifest.obsolete.flatMap((file) => names.get(file) ?? (taken.has(file) ? [] : file)),
  );
  const usedBy = mapUsedBy(manifest.usedBy, (file) => names.get(file) ?? file);
  return { ...manifest, used: [...used], obsolete: [...obsolete].filter((file) => !used.has(file)), usedBy };
}

/** Brings a session in line with today's rules: all of it, or on any error none of it. */
export function rekeySession(
  session: SessionStore,
  rules: Rules,
  { dryRun }: { dryRun: boolean },
): Promise<SessionRekeyed> {
  if (dryRun) return rekey(session, rules);
  const attempt = (left: number): Promise<SessionRekeyed> =>
    rekey(session, rules, new Staging(session)).catch((error: unknown) => {
      // A proxy recorded over one of the files.
      if (left > 0 && kindOfError(error).code === "changed_meanwhile") return attempt(left - 1);
      throw error;
    });
  return whileLocked(session, () => attempt(RETRIES));
}

/** Without `staging`, it only reports. */
async function rekey(
  session: SessionStore,
  rules: Rules,

  staging?: Staging,
): Promise<SessionRekeyed> {
  const manifest = (staging ?? session).readManifest();
  const rescrubber = new Rescrubber(rules);

  const { upgradable } = await reportOnFormat1(session, rules);
  const toName: (FileToName & { rewritten: boolean })[] = [];
  const pinned: string[] = [];
  const scrubbed = new Set<string>();
  try {
    for (const file of withProgress("Keying recordings", await inOrderOfRun(session, manifest))) {
      await pauseIfBusy();
      const stored = (staging ?? session).read(file);
      if (!stored) continue;
      const result = await rescrubber.apply(stored, upgradable.has(file)).catch((error: unknown) => {
        throw error instanceof RespoolError
          ? new RespoolError(error.code, `${session.shown(file)}: ${error.message}`)
          : error;
      });
      const stem = result.stem ?? parseFileName(file)?.stem;
      if (stem === undefined) continue;
      if (!result.stem) pinned.push(file);
      if (result.scrubbed) scrubbed.add(file);
      if (tookSomethingOut(stored, result)) staging?.keepNoCopy(file);
      const content = canonicalJson(result.recording);
      const rewritten = content !== canonicalJson(stored);
      if (rewritten) staging?.write(file, result.recording);
      toName.push({
        file,
        stem: keyStemOf(stem),
        evidence: result.recording.evidence,
        content: digest(content),
        rewritten,
      });
    }

    const naming = chooseNames(toName);
    const changes = toName
      .map(({ file, rewritten }) => ({
        from: file,
        to: naming.names.get(file) ?? file,
        rewritten,
        copy: naming.copies.has(file),
      }))
      .filter(({ from, to, rewritten, copy }) => from !== to || rewritten || copy);

    const moves = changes.filter(({ copy }) => !copy).map(({ from, to }) => [from, to] as const);
    const renamed = manifest && withSafeName(renamedManifest(manifest, naming), session, secretsOf(rules));

    // Where the file system ignores case, an old name may be the new file.
    const kept = new Set([...naming.names.values()].map((file) => file.toLowerCase()));
    staging?.commit(
      moves,
      changes.map(({ from }) => from).filter((file) => !kept.has(file.toLowerCase())),
      JSON.stringify(renamed) === JSON.stringify(manifest) ? undefined : renamed,
    );
    if (staging) {
      writing(session, () => renameNotes(session, naming.names));
      // This rescrubber knows the values that the session's recordings showed to be secret.
      await rekeyTrashed(session.trash.all(), rescrubber);
    }
    const transcript = staging
      ? keepTranscript(session, rules)
      : transcriptChange(session, rules) !== undefined;
    return {
      recordings: toName.length,
      changes,
      scrubbed,
      collisions: naming.collisions,
      pinned,
      transcript,
    };
  } finally {
    staging?.discard();
  }
}
