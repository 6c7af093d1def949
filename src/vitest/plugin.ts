import type { Plugin } from "vitest/config";
import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { attach } from "./host/attach.js";
import { type PluginApi, pluginOf } from "./host/plugin-api.js";
import { builtFile } from "./host/project-proxy.js";

export type { TestSettings } from "./test-settings.js";

/** The settings of respool.config.ts, and `config` to name that file. */
export type PluginOptions = SettingsOptions;

/** Records each test's OpenAI traffic in a session of its own, and replays it. */
export function respool(options: PluginOptions = {}): Plugin {
  const api: PluginApi = { attach: (project, home) => attach(project, home, options) };
  return {
    name: "respool",
    api,
    config: ({ test }) =>
      test?.projects ? { test: { globalSetup: [builtFile("host/adopt.js")] } } : undefined,
    async configureVitest({ project }) {
      if (pluginOf(project) === api) await api.attach(project, project);
    },
  };
}

// Vite takes the bare function for a plugin that does nothing, and the tests would go live.
Object.assign(respool, {
  config(): never {
    throw new RespoolError("bad_config", "The plugin was not called. Write plugins: [respool()].");
  },
});
