import type { TestProject } from "vitest/node";

/** The plugin's `api`, through which its other copies and adopt.ts reach it. */
export interface PluginApi {
  attach(project: TestProject, home: TestProject): Promise<void>;
}

/** A project can have the plugin twice, inherited and its own. Its own comes last. */
export const pluginOf = (project: TestProject): PluginApi | undefined =>
  project.vite.config.plugins.findLast(({ name }) => name === "respool")?.api;
