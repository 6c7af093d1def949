import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import type { TestProject } from "vitest/node";

/**
 * The project's name, unless vitest took it from the folder or its package.json. Such a project has
 * no name when it is run from its own folder, and its sessions must be the same either way.
 */
export function sessionPrefix({ name, config }: TestProject): string | undefined {
  const manifest = join(config.root, "package.json");
  const packageName: unknown = existsSync(manifest) && createRequire(manifest)(manifest).name;
  return name && name !== packageName && name !== basename(config.root) ? name : undefined;
}
