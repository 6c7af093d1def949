// A name that was made before a secret was known holds it as a slug, in which no search for the secret finds it.

import type { Recording } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import { REDACTED } from "../matching/placeholders.js";
import { requestSlug } from "../matching/slug.js";
import type { Secrets } from "../redaction/secrets.js";
import { parseFileName, sessionFolder, slugIn, withoutSlug } from "../store/names.js";
import { safeSessionName } from "../store/redacted-store.js";
import type { SessionStore } from "../store/store.js";

/** The old name of a file that something was taken out of. Where its slug has changed, that held it. */
export const withoutOldSlug = (from: string, to: string): string =>
  slugIn(from) && slugIn(from) !== slugIn(to) ? REDACTED + withoutSlug(from) : from;

function slugFor(recording: Recording): string | undefined {
  if (recording.kind !== "http") return undefined;
  const { request } = recording;
  const dialect = dialectOf(request);
  return requestSlug(request, dialect.question(dialect.keyParts(request)));
}

/** Paths whose slug was found to hold a secret. */
const revealing = new Set<string>();

/** A file's name that is safe to print. A secret that only a pattern knows is found through the file's content. */
export function shownName(session: SessionStore, file: string, secrets: Secrets): string {
  const path = `${session.folder}/${file}`;
  const recording = parseFileName(file) && session.readIfSound(file);
  if (recording && slugFor(recording) !== slugFor(secrets.recording(recording, dialectOf)))
    revealing.add(path);
  return revealing.has(path) ? REDACTED + withoutSlug(file) : secrets.slugs(file);
}

/** Removes a recording that will be named afterwards, when its content can no longer tell what the name holds. */
export function removeNamed(session: SessionStore, file: string, secrets: Secrets): void {
  shownName(session, file, secrets);
  session.remove(file);
}

export function shownPath(session: SessionStore, file: string, secrets: Secrets): string {
  const path = session.shown(shownName(session, file, secrets));
  const safe = safeSessionName(session.name, secrets);
  return secrets.slugs(
    safe === session.name ? path : path.replace(sessionFolder(session.name), () => sessionFolder(safe)),
  );
}
