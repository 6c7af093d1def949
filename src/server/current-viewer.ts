import { existsSync, readdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Hono } from "hono";
import { resolveSettings, type Settings } from "../config/settings.js";
import type { Secrets } from "../redaction/secrets.js";

type Project = Partial<Pick<Settings, "root" | "hints">>;

/** Changes whenever a file that may name a secret does. */
function stampOf({ root = ".", hints }: Project): string {
  const inRoot = existsSync(root)
    ? readdirSync(root).filter((name) => /^(\.env|respool\.config\.)/.test(name))
    : [];
  const files = [...inRoot.map((name) => resolve(root, name)), ...(hints ? [hints.configFile] : [])];
  return files.map((file) => `${file} ${statSync(file, { throwIfNoEntry: false })?.ctimeMs}`).join();
}

/**
 * Gives the viewer, built anew whenever the project's secrets may have changed, so that it forgets what it has read.
 * While the config cannot be loaded, every request fails and nothing is shown.
 */
export function currentViewer(
  project: Project,
  secrets: Secrets,
  build: (secrets: Secrets) => Hono | Promise<Hono>,
): () => Promise<Hono> {
  const rebuild = async (): Promise<Hono> => {
    const file = project.hints?.configFile;
    const config = file && existsSync(file) ? resolve(file) : undefined;
    return build(secrets.plus(await resolveSettings({ config }, { root: project.root })));
  };
  let stamp = stampOf(project);
  let viewer: Hono | Promise<Hono> | undefined;
  return async () => {
    const now = stampOf(project);
    if (now !== stamp) viewer = rebuild();
    stamp = now;
    viewer ??= build(secrets);
    return viewer;
  };
}
