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

/** A path that is safe to print. A secret that only a pattern knows is found through the file, so ask while that exists. */
export function shownPath(session: SessionStore, file: string, secrets: Secrets): string {
  const recording = parseFileName(file) && session.readIfSound(file);
  const hides = recording && slugFor(recording) !== slugFor(secrets.recording(recording, dialectOf));
  const path = session.shown(hides ? REDACTED + withoutSlug(file) : file);
  const safe = safeSessionName(session.name, secrets);
  return secrets.slugs(
    safe === session.name ? path : path.replace(sessionFolder(session.name), () => sessionFolder(safe)),
  );
}
