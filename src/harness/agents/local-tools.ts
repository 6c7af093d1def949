import { localSettingsKey } from "../../client/find-backend.js";
import type { ToolBackend } from "../../client/host.js";
import { getOrInsert } from "../../core/collections.js";
import { isOffline } from "../../core/modes.js";
import type { Engine } from "../../runs/engine.js";
import { VITEST_EVALS_DIR } from "./vitest-evals-recording.js";

const engines = new Map<string, Promise<Engine>>();

async function openRun(): Promise<{ backend: ToolBackend; close(passed: boolean): Promise<unknown> }> {
  const { localEngine, backendOf } = await import("../../client/local-backend.js");
  const settingsKey = process.cwd() + localSettingsKey();
  const loading = getOrInsert(engines, settingsKey, () => localEngine({ dir: VITEST_EVALS_DIR }));
  const engine = await loading;
  const { mode, toolMode = mode } = engine.settings;
  // A live model may repeat a call more often than it did while recording, which vitest-evals allows.
  const run = engine.open({ pool: true, repeat: isOffline(toolMode) ? "cycle" : undefined });
  return { backend: backendOf(run), close: (passed: boolean) => engine.finish(run, { passed }) };
}

/**
 * Tool replay with no proxy, for one harness run. All tests share one pool of recordings and each
 * run counts its own takes, so no test depends on which ran before it or beside it.
 */
export class LocalTools {
  #run?: ReturnType<typeof openRun>;

  async backend(): Promise<ToolBackend> {
    this.#run ??= openRun();
    return (await this.#run).backend;
  }

  async close(passed: boolean): Promise<void> {
    await this.#run?.then(
      (run) => run.close(passed),
      () => {},
    );
  }
}
