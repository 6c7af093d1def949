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
  return requestSlug(request, dialect.key.question(dialect.key.parts(request)));
}

/** A secret that only a pattern knows is found through the file's content. */
const namesSecret = (stored: Recording, redacted: Recording): boolean =>
  slugFor(stored) !== slugFor(redacted);

/** A file's name that is safe to print, for a caller that holds its recording already. */
export const shownName = (file: string, stored: Recording, redacted: Recording, secrets: Secrets): string =>
  namesSecret(stored, redacted) ? REDACTED + withoutSlug(file) : secrets.slugs(file);

/** Paths whose slug was found to hold a secret. It is remembered, since a removed file can no longer tell. */
const revealing = new Set<string>();

function isRevealing(session: SessionStore, file: string, secrets: Secrets): boolean {
  const path = `${session.folder}/${file}`;
  const stored = parseFileName(file) && session.readIfSound(file);
  if (stored && namesSecret(stored, secrets.recording(stored, dialectOf))) revealing.add(path);
  return revealing.has(path);
}

/** Call it before removing a recording whose path will be shown afterwards. */
export function noteName(session: SessionStore, file: string, secrets: Secrets): void {
  isRevealing(session, file, secrets);
}

/** A path that is safe to print. */
export function shownPath(session: SessionStore, file: string, secrets: Secrets): string {
  const path = session.shown(isRevealing(session, file, secrets) ? REDACTED + withoutSlug(file) : file);
  const safe = safeSessionName(session.name, secrets);
  return secrets.slugs(
    safe === session.name ? path : path.replace(sessionFolder(session.name), () => sessionFolder(safe)),
  );
}
