import { relative, sep } from "node:path";
import { ifSound } from "../../store/format.js";
import { MANIFEST_VERSION, type Owner } from "../../store/manifest.js";
import type { SessionStore, Store } from "../../store/store.js";
import type { ProjectProxy } from "./project-proxy.js";

export function ownerOf({ server, home, prefix }: ProjectProxy, testFile: string): Owner {
  const fromRecordings = (path: string): string =>
    relative(server.engine.store.root, path).replaceAll(sep, "/");
  const config = home.vite.config.configFile ?? home.vitest.vite.config.configFile;
  return { file: fromRecordings(testFile), config: config && fromRecordings(config), project: prefix };
}

/** Writes only when the owner differs, so that a replay never dirties a checkout. */
export function setOwner(session: SessionStore, test: Owner): void {
  const { used = [], obsolete = [], test: earlier } = session.readManifest() ?? {};
  const fields = ["file", "config", "project", "absentFrom"] as const;
  if (fields.every((field) => earlier?.[field] === test[field])) return;
  session.writeManifest({ respool: MANIFEST_VERSION, session: session.name, test, used, obsolete });
}

/** The sessions that belong to a test. A damaged manifest fails its own test, and must not fail a run of others. */
export function ownedSessions(store: Store): { session: SessionStore; owner: Owner }[] {
  return store.sessions().flatMap((session) => {
    const owner = ifSound(() => session.readManifest())?.test;
    return owner ? [{ session, owner }] : [];
  });
}
