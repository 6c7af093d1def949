import type { TestProject } from "vitest/node";
import { pluginOf } from "./plugin-api.js";

/** A global setup. Projects do not inherit the root config's plugins, and their tests would go live unnoticed. */
export default async function adoptProjects({ vitest }: TestProject): Promise<void> {
  const root = vitest.getRootProject();
  for (const project of vitest.projects) await pluginOf(root)?.attach(project, root);
}
