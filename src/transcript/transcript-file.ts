// `transcript.md` follows from its folder alone, so any machine can tell whether it is up to date.

import { type SecretSettings, type Secrets, secretsOf } from "../redaction/secrets.js";
import { currentFiles, readEntries } from "../store/entries.js";
import { ifSound } from "../store/format.js";
import { hasTranscript } from "../store/marks.js";
import { MANIFEST_FILE, TRANSCRIPT_FILE, TRANSCRIPT_MARK } from "../store/names.js";
import { LARGE_SESSION, type SessionStore } from "../store/store.js";
import { markdownOf } from "./markdown.js";
import { redactedEntries } from "./open-redacted.js";
import { sessionOf } from "./session.js";

/** Less what a checkout or an editor may change. */
const asRead = (text: string): string =>
  text
    .split(/[\r\n]/)
    .map((line) => line.trimEnd())
    .filter(Boolean)
    .join("\n");

/** Nobody reviews so long a page, and each new recording would wait for all the others to be read. */
const TOO_LARGE = `${TRANSCRIPT_MARK}. -->

This session has ${LARGE_SESSION} recordings or more, which is too many for one page.
Read it with \`respool show\` or \`respool ui\`, and review a change to it with \`respool diff\`.
`;

/** Gives nothing when a file is damaged. */
function transcriptOf(session: SessionStore, secrets: Secrets): string | undefined {
  const files = session.files();
  if (files.length >= LARGE_SESSION && currentFiles(session, files).current.length >= LARGE_SESSION)
    return TOO_LARGE;
  const entries = ifSound(() => readEntries(session, files))?.current;
  return entries && markdownOf(sessionOf(session.name, redactedEntries(entries, secrets)));
}

/**
 * Says what the file must become: a text, or none where the session has no recordings.
 * It gives nothing when the file is right, or when a damaged file leaves that unknown.
 * A session with neither a transcript nor `session.json` may be a large pool, so it gets one only if that `isWanted`.
 */
export function transcriptChange(
  session: SessionStore,
  settings: SecretSettings,
  moreSecrets?: readonly string[],
  isWanted = false,
): { text?: string } | undefined {
  if (!session.stamp(MANIFEST_FILE)) {
    if (!isWanted && !hasTranscript(session)) return undefined;
    if (session.files().length === 0) return hasTranscript(session) ? {} : undefined;
  }
  const text = transcriptOf(session, secretsOf(settings, moreSecrets));
  if (text === undefined) return undefined;
  return asRead(session.readTranscript() ?? "") === asRead(text) ? undefined : { text };
}

/** Brings the file up to date, and says whether that changed it. */
export function keepTranscript(...[session, ...secrets]: Parameters<typeof transcriptChange>): boolean {
  const change = transcriptChange(session, ...secrets);
  if (change?.text) session.writeTranscript(change.text);
  else if (change) session.remove(TRANSCRIPT_FILE);
  return change !== undefined;
}
