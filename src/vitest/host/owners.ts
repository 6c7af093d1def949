import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, relative, sep } from "node:path";
import { FORMAT_VERSION } from "../../store/format.js";
import type { Manifest, Owner } from "../../store/manifest.js";
import { MANIFEST_FILE } from "../../store/names.js";
import { SessionStore, type Store } from "../../store/store.js";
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
  session.writeManifest({ respool: FORMAT_VERSION, session: session.name, test, used, obsolete });
}

/** The sessions that belong to a test. Unlike `Store.sessions` it opens no recording, as it ends every test run. */
export function ownedSessions(store: Store): { session: SessionStore; owner: Owner }[] {
  if (!existsSync(store.root)) return [];
  const paths = readdirSync(store.root, { recursive: true, encoding: "utf8" });
  return paths.sort().flatMap((path) => {
    const folder = dirname(path);
    const manifest =
      basename(path) === MANIFEST_FILE ? soundManifest(new SessionStore(store.root, "", folder)) : undefined;
    if (!manifest?.test) return [];
    return [{ session: new SessionStore(store.root, manifest.session, folder), owner: manifest.test }];
  });
}

/** A damaged one fails its own test, and must not fail a run of others. */
function soundManifest(session: SessionStore): Manifest | undefined {
  try {
    return session.readManifest();
  } catch {
    return undefined;
  }
}
