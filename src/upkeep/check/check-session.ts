import { describeAccepted } from "../../core/accepted.js";
import { DAY } from "../../core/age.js";
import { RespoolError } from "../../core/errors.js";
import { hintsFor } from "../../core/hints.js";
import { plural, quoted } from "../../core/printable.js";
import type { Recording } from "../../core/recording.js";
import { withProgress } from "../../core/system/progress.js";
import { dialectOf, outgrownDialectOf } from "../../dialects/index.js";
import { reportOnFormat1 } from "../../format-1/report.js";
import { differences } from "../../matching/diff.js";
import { identifyRequest } from "../../matching/identity.js";
import type { Rules } from "../../matching/rules.js";
import { applyToolKey, toolRulesOf } from "../../matching/tool-rules.js";
import { type Secrets, secretsOf } from "../../redaction/secrets.js";
import { readEntries } from "../../store/entries.js";
import { ifSound } from "../../store/format.js";
import {
  fileName,
  isCapturedName,
  keyStemOf,
  MANIFEST_FILE,
  parseFileName,
  sessionFolder,
  TRANSCRIPT_FILE,
} from "../../store/names.js";
import { safeSession, safeSessionName } from "../../transcript/safe-names.js";
import { sessionOf } from "../../transcript/session.js";
import { transcriptChange } from "../../transcript/transcript-file.js";
import { withSafeName } from "../rekey/naming.js";
import { Rescrubber } from "../rekey/rescrub.js";
import { strandedTurns } from "../stranded.js";
import { whyBroken, whyNoAnswer } from "./broken-replies.js";
import type { Target } from "./targets.js";

export interface Problem {
  file: string;
  kind:
    | "damaged"
    | "reply"
    | "transcript"
    | "secret"
    | "unsanitized"
    | "key"
    | "gap"
    | "version"
    | "age"
    | "accepted"
    | "callback"
    | "warning";
  message: string;
}

/** The remedy for these brings the transcript up to date too. */
const MENDED_WITH_TRANSCRIPT = new Set<Problem["kind"]>(["secret", "unsanitized", "key", "gap"]);

export interface Checked {
  recordings: number;
  problems: Problem[];
  /** How many recordings of format 1 `rekey` would upgrade. */
  upgradable: number;
  /** Those that it cannot. They are no problem, but match loosely. */
  loose: { file: string; lacks: string }[];
}

export interface CheckOptions {
  /** The command to suggest. */
  rekey?: string;
  maxAgeMs?: number;
  recordErrors?: boolean;
}

/** The path of the first value that redaction would take out. A summary only repeats what is elsewhere, so it comes last. */
function findSecret(recording: Recording, secrets: Secrets): string | undefined {
  const redacted = secrets.recording(recording, dialectOf);
  const placeIn = (other: Recording): string | undefined => differences(recording, other).next().value?.path;
  return placeIn({ ...redacted, summary: recording.summary }) ?? placeIn(redacted);
}

async function versionToday(recording: Recording, rules: Rules): Promise<string | undefined> {
  if (recording.kind === "http") {
    const { version } = rules;
    return typeof version === "function"
      ? (await identifyRequest(recording.request, dialectOf(recording.request), rules)).version
      : version;
  }
  const { toolName, session, input, pinned } = recording;
  const { version } = toolRulesOf(rules, toolName);
  // A version that is given to `replayTool` is the app's, and cannot be seen from here.
  if (version === undefined || (pinned && typeof version === "function")) return recording.version;
  return (await applyToolKey(toolName, { version }, input ?? null, { toolName, session })).version;
}

/** The problems of the target's files. Those of a file that is known to be obsolete leave out gaps, version, age and the mark of `accept`. */
export async function checkSession(
  { session: stored, files }: Target,
  rules: Rules,
  { maxAgeMs, recordErrors, rekey = hintsFor().rekey }: CheckOptions,
): Promise<Checked> {
  const secrets = secretsOf(rules);
  const session = safeSession(stored, secrets);
  const rescrubber = new Rescrubber(rules);
  const problems: Problem[] = [];
  const obsolete = new Set<string>();
  const format1 = await reportOnFormat1(session, rules);

  const report = (file: string, kind: Problem["kind"], message: string) =>
    problems.push({ file, kind, message });

  let stranded: Set<string> | undefined;
  const isStranded = (file: string): boolean => {
    stranded ??= strandedTurns(
      ifSound(() => sessionOf(session.name, readEntries(stored).current).conversations) ?? [],
    );
    return stranded.has(file);
  };

  async function checkRecording(file: string, recording: Recording): Promise<void> {
    const found = (kind: Problem["kind"], message: string) => report(session.shown(file), kind, message);
    const place = findSecret(recording, secrets);
    if (place) {
      const remedy = isCapturedName(file) ? "Delete it" : `Run \`${rekey}\``;
      found(
        "secret",
        `It holds a secret at ${place}. ${remedy}, and revoke the secret if the file was shared.`,
      );
    }
    // A captured call never replays, so it needs no key, and may be of any age or outcome.
    if (isCapturedName(file)) return;
    const { stem, scrubbed } = await rescrubber.apply(recording);
    const { stem: named, take = 1 } = parseFileName(file) ?? {};
    if (scrubbed && !place) {
      found("unsanitized", `It holds what \`sanitize\` would change. Run \`${rekey}\`.`);
    } else if (!scrubbed && (named === undefined || (stem !== undefined && stem !== keyStemOf(named)))) {
      const message = `Its name is not the key that the config gives it, so the request that it holds cannot find it. Run \`${rekey}\`.`;
      found("key", message);
    }
    if (obsolete.has(file)) return;
    const lacksTakeBefore = named && take > 1 && !session.stamp(fileName(named, take - 1));
    if (lacksTakeBefore && (await format1.answering(recording)).length < take - 1) {
      const message = `It is take ${take}, and take ${take - 1} is missing, so no replay reaches it. Run once with --mode auto --repeat next, or delete it.`;
      found("gap", message);
    }
    const broken = whyBroken(recording);
    if (broken) found("reply", broken);
    const noAnswer = !broken && whyNoAnswer(recording, recordErrors);
    if (noAnswer) found("warning", noAnswer);
    const version = await versionToday(recording, rules);
    if (version !== recording.version) {
      const message = `It has version ${quoted(recording.version)}, and the version is now ${quoted(version)}, which retires it. Record it again and prune, or delete it.`;
      found("version", message);
    }
    if (recording.kind === "http" && recording.accepted && !isStranded(file))
      found("accepted", `Its answer was ${describeAccepted(recording.accepted.changed)}.`);
    const age = Date.now() - Date.parse(recording.recordedAt);
    if (maxAgeMs !== undefined && age > maxAgeMs) {
      const message = `It was recorded ${plural(Math.floor(age / DAY), "day")} ago, which is over --max-age. Record it again with --refresh and the same age.`;
      found("age", message);
    }
  }

  const reportError = (file: string, error: unknown): void => {
    if (!(error instanceof RespoolError)) throw error;
    const message = error.message.replace(`Cannot read ${session.shown(file)}:`, "It cannot be read:");
    report(session.shown(file), error.code === "damaged_file" ? "damaged" : "callback", message);
  };

  try {
    const manifest = session.readManifest();
    for (const file of manifest?.obsolete ?? []) obsolete.add(file);
    if (manifest && files.includes(MANIFEST_FILE) && withSafeName(manifest, session, secrets) !== manifest) {
      const message = `It holds a secret at session. Run \`${rekey}\`, and revoke the secret if it was shared.`;
      report(session.shown(MANIFEST_FILE), "secret", message);
    }
  } catch (error) {
    if (files.includes(MANIFEST_FILE)) reportError(MANIFEST_FILE, error);
  }
  const safeName = safeSessionName(session.name, secrets);
  if (safeName !== session.name) {
    const message = `Its session's name holds a secret. Move the folder to ${sessionFolder(safeName)}, run \`${rekey}\`, and revoke the secret if it was shared.`;
    report(session.name, "secret", message);
  }
  const recordings = files.filter((file) => file !== MANIFEST_FILE && file !== TRANSCRIPT_FILE);
  // A newer dialect reads more from a file than its transcript shows, and an upgrade must not fail a check.
  let isReadAnew = false;
  for (const file of withProgress("Checking recordings", recordings)) {
    try {
      const recording = session.read(file);
      if (!recording) continue;
      if (outgrownDialectOf(recording)) isReadAnew = true;
      await checkRecording(file, recording);
    } catch (error) {
      reportError(file, error);
    }
  }
  try {
    const willFollow = problems.some(({ kind }) => MENDED_WITH_TRANSCRIPT.has(kind));
    // A session that never had a transcript needs none.
    if (!willFollow && !isReadAnew && session.stamp(TRANSCRIPT_FILE) && transcriptChange(session, rules)) {
      const message = `It is out of date: it does not say what the recordings hold. Run \`${rekey}\`.`;
      report(session.shown(TRANSCRIPT_FILE), "transcript", message);
    }
  } catch (error) {
    reportError(TRANSCRIPT_FILE, error);
  }
  // A name or a callback's error may quote the very secret, which a later recording may be the first to reveal.
  const safe = problems.map(({ file, kind, message }) => ({
    file: secrets.text(file),
    kind,
    message: secrets.text(message),
  }));
  const current = recordings.filter((file) => !obsolete.has(file));
  const upgradable = current.filter((file) => format1.upgradable.has(file)).length;
  const loose = current.flatMap((file) => {
    const lacks = format1.loose.get(file);
    return lacks ? { file: session.shown(file), lacks } : [];
  });
  return { recordings: recordings.length, upgradable, loose, problems: safe };
}
