import { resolveSettings } from "../config/settings.js";
import { Engine } from "../replay/engine.js";
import { ToolExchanges } from "../replay/tool-exchange.js";
import type { ToolBackend } from "./backend.js";

/** Tool replay with no proxy: the same pipeline, in the app's own process, as one run. */
export async function localBackend(): Promise<ToolBackend> {
  const defaults = () => ({ dir: process.env.VITEST_EVALS_REPLAY_DIR || undefined });
  const engine = new Engine(await resolveSettings({}, { defaults }));
  engine.listeners.add(({ problem }) => {
    if (!problem) return;
    // An agent SDK turns a tool's exception into text for the model, so the exit code has to tell.
    process.stderr.write(`respool: ${problem.message}\n`);
    process.once("exit", () => {
      process.exitCode ||= 1;
    });
  });
  const tools = new ToolExchanges();
  return { begin: (call) => tools.begin(engine.runOf(), call), end: (end) => tools.end(end) };
}
