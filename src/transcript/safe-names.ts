// A file or a folder that was named before a secret was known holds it as a slug, which no search for the secret finds.
// The stores here hide such names whenever they show a path.
import { hash } from "node:crypto";
import { RespoolError } from "../core/errors.js";
import { canonicalJson } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import { mayHoldPlaceholder, Placeholders, REDACTED } from "../matching/placeholders.js";
import { requestSlug } from "../matching/slug.js";
import type { Secrets } from "../redaction/secrets.js";
import { TitleSecrets } from "../redaction/title-secrets.js";
import { isFileName, sessionFolder, slugIn, withoutSlug } from "../store/names.js";
import type { SessionStore, Store } from "../store/store.js";

/** The slug that a redacted recording would get today, if a secret was taken out of what a slug is made from. */
export function safeSlug(redacted: Recording): string | undefined {
  if (redacted.kind !== "http") return undefined;
  const { request } = redacted;
  const question = dialectOf(request).key.question(request.body);
  return mayHoldPlaceholder(question) || mayHoldPlaceholder(request.path)
    ? requestSlug(request, question)
    : undefined;
}

const askedIn = (recording: Recording): string =>
  recording.kind === "http"
    ? `${recording.request.path} ${dialectOf(recording.request).key.question(recording.request.body)}`
    : "";

const placeholdersIn = (slug: string): number => slug.split("redacted").length - 1;

/** A recording's file name, less its readable part where that may hold a secret. */
function displayName(session: SessionStore, file: string, secrets: Secrets): string {
  const stored = isFileName(file) && session.readIfSound(file);
  if (!stored) return file;
  const redacted = secrets.recording(stored, dialectOf);
  const slug = safeSlug(redacted);
  if (!slug || slug === slugIn(file)) return file;
  // Variables and masks change a slug too, so a difference alone shows no secret. It takes a secret that the question
  // still holds, or one that was taken out of the file and not out of its name.
  const namesSecret =
    askedIn(redacted) !== askedIn(stored) || placeholdersIn(slug) > placeholdersIn(slugIn(file));
  return namesSecret ? REDACTED + withoutSlug(file) : file;
}

/** Whether the recording holds a secret that was not known when it was written. Its placeholders keep their own numbers. */
export const holdsSecret = (recording: Recording | undefined, secrets: Secrets): boolean =>
  recording !== undefined &&
  canonicalJson(secrets.forReader(new Placeholders()).recording(recording, dialectOf)) !==
    canonicalJson(recording);

/** Tests whose titles differ only in a secret must not share a session, so 16 bits of a hash tell them apart. */
export function safeSessionName(name: string, secrets: Secrets): string {
  const redacted = secrets.text(name);
  return redacted === name ? name : `${redacted} ${hash("sha256", name).slice(0, 4)}`;
}

/** `target` with some members replaced. Its methods keep their own `this`, which private fields need. */
export function overriding<T extends object>(target: T, members: Partial<T>): T {
  return new Proxy(target, {
    get(_, name) {
      const member = Reflect.get(Object.hasOwn(members, name) ? members : target, name);
      return typeof member === "function" ? member.bind(target) : member;
    },
  });
}

/**
 * The session, with no secret in the paths that it shows or in the errors of reading it, and none sent to the trash.
 * `removed` keeps the display names of deleted files by their paths, since those can no longer be read.
 */
export function safeSession(
  session: SessionStore,
  secrets: Secrets,
  removed = new Map<string, string>(),
): SessionStore {
  const hideSecrets = (text: string): string => {
    const safeFolder = sessionFolder(safeSessionName(session.name, secrets));
    return secrets.slugs(text.replaceAll(sessionFolder(session.name), () => safeFolder));
  };
  const withSafeErrors = <T>(work: () => T): T => {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof RespoolError)) throw error;
      throw new RespoolError(error.code, hideSecrets(error.message), error.status);
    }
  };
  const pathOf = (file: string): string => `${session.folder}/${file}`;
  const eraseIfSecret = (file: string): void => {
    if (isFileName(file) && holdsSecret(session.readIfSound(file), secrets)) session.erase(file);
  };
  return overriding(session, {
    shown: (file = "") =>
      hideSecrets(session.shown(removed.get(pathOf(file)) ?? displayName(session, file, secrets))),
    read: (file) => withSafeErrors(() => session.read(file)),
    readManifest: () => withSafeErrors(() => session.readManifest()),
    remove(file, options) {
      const name = displayName(session, file, secrets);
      if (name !== file) removed.set(pathOf(file), name);
      eraseIfSecret(file);
      session.remove(file, options);
    },
    replace(file, recording) {
      eraseIfSecret(file);
      session.replace(file, recording);
    },
  });
}

/** The store, with every session a `safeSession`. It gives no new session a secret in its name. */
export function withSafeNames(store: Store, secrets: Secrets, titles = new TitleSecrets()): Store {
  const removed = new Map<string, string>();
  const safe = (session: SessionStore): SessionStore => safeSession(session, secrets, removed);
  return overriding(store, {
    sessions: (options) => store.sessions(options).map(safe),
    session(name) {
      const asGiven = store.session(name);
      // A session's folder must not depend on which tests ran before.
      const inTitle = titles.in(name);
      const known =
        inTitle.length > 0 ? secrets.withoutTraffic.plus({ secrets: inTitle }) : secrets.withoutTraffic;
      const safeName = safeSessionName(name, known);
      // A folder from before the secret was known goes on replaying, and `check` reports it.
      return safe(safeName === name || asGiven.stamp() ? asGiven : store.session(safeName));
    },
  });
}
