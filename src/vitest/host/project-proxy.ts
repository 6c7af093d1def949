import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { TestProject } from "vitest/node";
import { appEnvironment, keySwaps, preloadsFor } from "../../config/app-environment.js";
import { isCi } from "../../config/ci.js";
import { configFromEnvironment } from "../../config/environment.js";
import { resolveSettings, type SettingsOptions, withoutUndefined } from "../../config/settings.js";
import { sharedBudget } from "../../core/budget.js";
import { defaultMode, isOffline, type Mode, namesOfflineMode } from "../../core/modes.js";
import type { Environment } from "../../core/provider.js";
import { type ProxyServer, startServer } from "../../server/server.js";
import { SETUP_KEY, type WorkerSetup } from "../handover.js";
import { locatingFlags } from "../update-command.js";

/** `path` starts from dist/vitest. This code runs beside that folder, in dist/bundle. */
export const builtFile = (path: string): string =>
  fileURLToPath(new URL(`../vitest/${path}`, import.meta.url)).replaceAll("\\", "/");

// Without the query vitest would leave a file in node_modules to Node, which runs it once for a worker's many test files.
const SETUP_FILE = `${builtFile("worker/setup.js")}?inline`;

export const hasProxy = (project: TestProject): boolean => project.config.setupFiles.includes(SETUP_FILE);

/**
 * The project's name, unless vitest took it from the folder or its package.json. Such a project has
 * no name when it is run from its own folder, and its sessions must be the same either way.
 */
function sessionPrefix({ name, config }: TestProject): string | undefined {
  const manifest = join(config.root, "package.json");
  const packageName: unknown = existsSync(manifest) && createRequire(manifest)(manifest).name;
  return name && name !== packageName && name !== basename(config.root) ? name : undefined;
}

/** The proxy of one vitest project, and what that project's workers are told about it. */
export class ProjectProxy {
  /** The project's name as its sessions carry it. */
  readonly prefix: string | undefined;
  /** The mode of the current vitest run. */
  mode: Mode;
  readonly #testEnv: TestProject["config"]["env"];

  private constructor(
    readonly project: TestProject,
    readonly server: ProxyServer,
    /** The project or workspace whose config holds the plugin. */
    readonly home: TestProject,
    private readonly env: Environment,
    /** False when the mode is only the default. */
    readonly modeIsChosen: boolean,
  ) {
    this.prefix = sessionPrefix(project);
    this.mode = server.engine.settings.mode;
    this.#testEnv = project.config.env;
  }

  static async start(
    project: TestProject,
    home: TestProject,
    options: SettingsOptions,
    log: (line: string) => void,
  ): Promise<ProjectProxy> {
    project.config.setupFiles = [SETUP_FILE, ...project.config.setupFiles];
    // As the tests see it: `test.env` is stronger than the shell.
    const env: Environment = { ...process.env, ...project.vitest.config.env, ...project.config.env };
    let modeIsChosen = false;
    const settings = await resolveSettings(
      // A port in the config file is for `respool serve`, which may be running.
      {
        config: env.RESPOOL_CONFIG || undefined,
        ...configFromEnvironment(env),
        port: 0,
        ...withoutUndefined(options),
      },
      {
        root: home.config.root,
        env,
        warn: log,
        defaults: (mode) => {
          modeIsChosen = mode !== undefined;
          return { mode: defaultMode(isCi(env)) };
        },
      },
    );
    const server = await startServer(settings, {
      log,
      env,
      summarizes: true,
      budget: sharedBudget(settings.maxCostUsd),
    });
    const proxy = new ProjectProxy(project, server, home, env, modeIsChosen);
    proxy.prepareRun();
    return proxy;
  }

  /** Called before each vitest run, since in watch mode `u` turns updating on for just one. */
  prepareRun(): void {
    const { project, server, env } = this;
    const { mode, toolMode } = server.engine.settings;
    const update = project.vitest.snapshot.options.updateSnapshot === "all";
    // `-u` outranks the CI default, as it does for snapshots. A strict mode that somebody chose always holds.
    this.mode = update && !this.modeIsChosen ? defaultMode(false) : mode;
    // Saving a file is no request to pay for it, so in watch mode a changed request waits as a snapshot does.
    server.engine.holdsChanges = project.vitest.config.watch && !update && !this.modeIsChosen;
    const { link } = server;
    const offline = isOffline(this.mode);
    project.config.env = { ...this.#testEnv, ...appEnvironment(link, offline, env) };
    const pinned =
      this.modeIsChosen && offline
        ? `${this.mode} mode`
        : namesOfflineMode(toolMode) && `${toolMode} tool mode`;
    const setup: WorkerSetup = {
      proxy: server.url.replace(/\/v1$/, ""),
      root: this.home.config.root,
      project: this.prefix,
      mode: this.mode,
      suite: randomUUID(),
      update,
      flags: locatingFlags(),
      pinnedBy: pinned ? `the ${pinned} from your config or environment` : undefined,
      keys: offline ? keySwaps(link, env) : [],
      preloads: preloadsFor(link),
    };
    project.provide(SETUP_KEY, setup as never);
  }
}
