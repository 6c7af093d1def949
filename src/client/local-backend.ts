import type { Config } from "../config/schema.js";
import { resolveSettings } from "../config/settings.js";
import { ToolExchanges } from "../replay/tool-call.js";
import { Engine } from "../runs/engine.js";
import type { Run } from "../runs/run.js";
import type { ToolBackend } from "./host.js";

/** Tool replay with no proxy: the same pipeline, in the app's own process. */
export async function localEngine(defaults: Config = {}): Promise<Engine> {
  const { RESPOOL_DIR, VITEST_EVALS_REPLAY_DIR } = process.env;
  const dir = RESPOOL_DIR || VITEST_EVALS_REPLAY_DIR || undefined;
  return new Engine(await resolveSettings({ dir }, { defaults: () => defaults }));
}

export function backendOf(run: Run): ToolBackend {
  const tools = new ToolExchanges();
  return { begin: (call) => tools.begin(run, call), end: (end) => tools.end(end) };
}

/** One run that lasts as long as the process. */
export async function processBackend(): Promise<ToolBackend> {
  const engine = await localEngine();
  engine.listeners.add(({ problem }) => problem && process.stderr.write(`respool: ${problem.message}\n`));
  // An agent SDK turns a tool's exception into text for the model, so the exit code has to tell.
  process.once("exit", () => {
    if (engine.journal.problems.length > 0) process.exitCode ||= 1;
  });
  return backendOf(engine.open());
}
