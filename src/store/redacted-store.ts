// Stores behind the redacting door.
import { hash } from "node:crypto";
import type { Dialect, Route } from "../core/dialect.js";
import { REDACTED } from "../matching/placeholders.js";
import type { Secrets } from "../redaction/secrets.js";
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

/** For showing and exporting: what is read lacks the secrets known today, whatever was known when it was written. */
export function redactedStore(store: Store, secrets: Secrets, dialectOf: (route: Route) => Dialect): Store {
  const redacted = (session: SessionStore): SessionStore => {
    const safely = (read: "read" | "readIfSound") => (file: string) => {
      const recording = session[read](file);
      return recording && secrets.recording(recording, dialectOf);
    };
    return overriding(session, {
      name: safeSessionName(session.name, secrets),
      shown: (file) => secrets.text(session.shown(file)),
      read: safely("read"),
      readIfSound: safely("readIfSound"),
    });
  };
  const sessions: Store["sessions"] = (options) => store.sessions(options).map(redacted);
  const session = (name: string): SessionStore => {
    const found = sessionNamed(store, name, secrets);
    const byShownName =
      name.includes(REDACTED) && !found.stamp() && sessions().find((one) => one.name === name);
    return byShownName || redacted(found);
  };
  return overriding(store, { session, sessions });
}
