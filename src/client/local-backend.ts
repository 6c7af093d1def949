import type { Config } from "../config/schema.js";
import { resolveSettings } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { appends } from "../core/modes.js";
import { ToolExchanges } from "../replay/tools/tool-exchanges.js";
import { settleDraft } from "../runs/ending/finish.js";
import { Engine } from "../runs/engine.js";
import type { Run } from "../runs/run.js";
import { isInTestWorker, type ToolBackend } from "./host.js";

/** Tool replay with no proxy: the same pipeline, in the app's own process. */
export async function localEngine(defaults: Config = {}): Promise<Engine> {
  const { RESPOOL_DIR, VITEST_EVALS_REPLAY_DIR } = process.env;
  const dir = RESPOOL_DIR || VITEST_EVALS_REPLAY_DIR || undefined;
  const settings = await resolveSettings({ dir }, { defaults: () => defaults });
  // A capture that is lost fails nothing, so only the log can tell of it.
  const captures = appends(settings.toolMode ?? settings.mode);
  return new Engine(settings, {
    log: captures ? (line) => process.stderr.write(`respool: ${line}\n`) : undefined,
  });
}

export function backendOf(run: Run): ToolBackend {
  const tools = new ToolExchanges();
  // The app may change a result, and the proxy keeps it for the next replay.
  return {
    begin: async (call) =>
      call.remote ? tools.begin(run, call) : structuredClone(await tools.begin(run, call)),
    end: (end) => tools.end(end),
  };
}

/** One run that lasts as long as the process. With `onlyIfRecorded`, there is none for a session that does not exist. */
export async function processBackend(onlyIfRecorded: boolean): Promise<ToolBackend | undefined> {
  const engine = await localEngine();
  if (onlyIfRecorded && !engine.store.session(engine.settings.session).stamp()) return undefined;
  engine.listeners.add(({ problem }) => {
    if (!problem) return;
    process.stderr.write(`respool: ${problem.message}\n`);
    // A test runner ignores its workers' exit codes, but fails on an exception that nothing catches.
    if (isInTestWorker())
      queueMicrotask(() => {
        throw new RespoolError(problem.code, problem.message);
      });
  });
  const run = engine.open();
  // An agent SDK turns a tool's exception into text for the model, so the exit code has to tell.
  process.once("exit", (code) => {
    const { problems } = engine.journal;
    settleDraft(run, !code && !process.exitCode && problems.length === 0);
    if (problems.length > 0) process.exitCode ||= 1;
  });
  const backend = backendOf(run);
  if (!isInTestWorker()) return backend;
  // A runner may end its worker with no exit event, and tells no verdict, so each result takes effect by itself.
  return { ...backend, end: (end) => backend.end(end).finally(() => settleDraft(run, true)) };
}
