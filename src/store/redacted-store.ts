// Stores behind the redacting door.
import { hash } from "node:crypto";
import { RespoolError } from "../core/errors.js";
import type { Recording } from "../core/recording.js";
import { REDACTED } from "../matching/placeholders.js";
import type { Secrets } from "../redaction/secrets.js";
import { ifSound } from "./format.js";
import { sessionFolder, withoutSlug } from "./names.js";
import type { SessionStore, Store } from "./store.js";

/** `target` with some members replaced. Its methods keep their own `this`, which private fields need. */
function overriding<T extends object>(target: T, members: Partial<T>): T {
  return new Proxy(target, {
    get(_, name) {
      const member = Reflect.get(Object.hasOwn(members, name) ? members : target, name);
      return typeof member === "function" ? member.bind(target) : member;
    },
  });
}

/** Tests whose titles differ only in a secret must not share a session, so 16 bits of a hash tell them apart. */
export function safeSessionName(name: string, secrets: Secrets): string {
  const redacted = secrets.text(name);
  return redacted === name ? name : `${redacted} ${hash("sha256", name).slice(0, 4)}`;
}

function sessionNamed(store: Store, name: string, secrets: Secrets): SessionStore {
  const asGiven = store.session(name);
  const safe = safeSessionName(name, secrets);
  // A folder from before the secret was known goes on replaying, and `check` reports it.
  return safe === name || asGiven.stamp() ? asGiven : store.session(safe);
}

/** For recording: no new session has a secret in its name. */
export const withSafeNames = (store: Store, secrets: Secrets): Store =>
  overriding(store, { session: (name) => sessionNamed(store, name, secrets) });

function redactedSession(
  session: SessionStore,
  secrets: Secrets,
  redact: (recording: Recording) => Recording,
): SessionStore {
  const safeName = (): string => safeSessionName(session.name, secrets);
  // A folder's name has the secret as a slug, which no search for it finds.
  const safely = (text: string): string =>
    secrets.slugs(text.replaceAll(sessionFolder(session.name), sessionFolder(safeName())));
  const withSafeErrors = <T>(work: () => T): T => {
    try {
      return work();
    } catch (error) {
      throw error instanceof RespoolError
        ? new RespoolError(error.code, safely(error.message), error.status)
        : error;
    }
  };
  // The catalog lists a file under another slug when its own holds a secret.
  const underAnySlug = (file: string): Recording | undefined => {
    const ending = withoutSlug(file);
    const stored = session.files().find((other) => other.endsWith(ending));
    return stored === undefined ? undefined : session.read(stored);
  };
  const read = (file: string): Recording | undefined => {
    const recording = withSafeErrors(() => session.read(file) ?? underAnySlug(file));
    return recording && redact(recording);
  };
  return overriding(session, {
    name: safeName(),
    shown: (file) => safely(session.shown(file)),
    // What was read before a secret became known must be read again.
    stamp: (file) => session.stamp(file)?.concat(`:${secrets.generation}`),
    read,
    readIfSound: (file) => ifSound(() => read(file)),
    readManifest: () => withSafeErrors(() => session.readManifest()),
  });
}

/** For showing and exporting: what is read lacks the secrets known today, whatever was known when it was written. */
export function redactedStore(
  store: Store,
  secrets: Secrets,
  redact: (recording: Recording) => Recording,
): Store {
  const redacted = (session: SessionStore): SessionStore => redactedSession(session, secrets, redact);
  const sessions: Store["sessions"] = (options) => store.sessions(options).map(redacted);
  const session = (name: string): SessionStore => {
    const found = sessionNamed(store, name, secrets);
    const byShownName =
      name.includes(REDACTED) && !found.stamp() && sessions().find((one) => one.name === name);
    return byShownName || redacted(found);
  };
  return overriding(store, { session, sessions });
}
