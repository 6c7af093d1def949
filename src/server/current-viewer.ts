import { existsSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import type { Hono } from "hono";
import { resolveSettings, type Settings } from "../config/settings.js";
import type { Secrets } from "../redaction/secrets.js";
import { stampOf, untilChanged } from "../viewer/watch.js";

type Project = Partial<Pick<Settings, "root" | "hints">>;

/** The files that may name a secret or a price. */
function configFilesOf({ root = ".", hints }: Project): string[] {
  const inRoot = existsSync(root)
    ? readdirSync(root).filter((name) => /^(\.env|respool\.config\.)/.test(name))
    : [];
  return [...inRoot.map((name) => resolve(root, name)), ...(hints ? [hints.configFile] : [])];
}

/**
 * Gives the viewer, built anew whenever the project's config has changed, so that it forgets what it has read.
 * Each request checks that, since a new secret cannot wait for the next look at the disk.
 * While the config cannot be loaded, every request fails and nothing is shown.
 */
export function currentViewer(
  project: Project,
  secrets: Secrets,
  build: (secrets: Secrets, changed?: Settings) => Hono | Promise<Hono>,
): () => Promise<Hono> {
  const rebuild = async (): Promise<Hono> => {
    const file = project.hints?.configFile;
    const config = file && existsSync(file) ? resolve(file) : undefined;
    const changed = await resolveSettings({ config }, { root: project.root });
    return build(secrets.plus(changed), changed);
  };
  const atStart = stampOf(configFilesOf(project));
  const viewer = untilChanged<Hono | Promise<Hono>>();
  return async () => {
    const stamp = stampOf(configFilesOf(project));
    return viewer(stamp, () => (stamp === atStart ? build(secrets) : rebuild()));
  };
}
