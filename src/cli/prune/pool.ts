import { appEnvironment } from "../../config/environment.js";
import type { Settings } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import { surveySession } from "../../pipeline/obsolete.js";
import { startServer } from "../../server/server.js";
import { runChild } from "../child.js";
import { describeCounts, say } from "../output.js";
import type { Removal } from "./removal.js";
import { vitestFilterIn } from "./vitest-filter.js";

const refusal = (cause: string): RespoolError =>
  new RespoolError("not_pruned", `Nothing was pruned: ${cause}`);

/** Keeps stdout for the report. */
const withOutputOnStderr = (command: string[]): string[] =>
  process.platform === "win32" ? command : ["sh", "-c", 'exec "$@" >&2', "sh", ...command];

/** Runs the command in strict mode, and returns what it left unused in the pool. It throws unless the run passed. */
export async function findUnused(
  command: string[],
  given: Settings,
  stdoutIsTaken: boolean,
): Promise<Removal[]> {
  const filter = vitestFilterIn(command);
  if (filter) {
    throw refusal(
      `with ${JSON.stringify(filter)} vitest runs only some tests, and the others' recordings would look unused. Give the command that runs them all.`,
    );
  }
  const toolMode = given.toolMode === "off" ? "off" : "strict";
  const settings = { ...given, mode: "strict", toolMode, fault: false } as const;
  const { url, engine, close } = await startServer(settings, { log: say });
  const pool = engine.store.session(settings.session);

  // The app may open and finish runs of its own, whose reports only it gets.
  const replayed = new Set<string>();
  let derived = 0;
  engine.listeners.add(({ session, outcome, file }) => {
    if (session !== pool.name) return;
    if (file) replayed.add(file);
    if (outcome === "derived") derived++;
  });
  const exit = await runChild(
    stdoutIsTaken ? withOutputOnStderr(command) : command,
    appEnvironment(url, true),
  ).catch(async (error: unknown) => {
    await close({});
    throw error;
  });
  const reports = (await close({})).filter(({ session }) => session === pool.name);

  const { counts, problems } = engine.journal;
  for (const message of new Set(problems.map((problem) => problem.message))) say(message);
  say(`${describeCounts(counts)} (mode strict).`);
  if (exit.code !== 0 || exit.interrupted || problems.length > 0) {
    const fate = exit.interrupted
      ? "was interrupted"
      : exit.code
        ? `exited with code ${exit.code}`
        : "had a miss or an error";
    throw refusal(
      `the command ${fate}, so it may not have made every call. Make it pass in strict mode first.`,
    );
  }
  const used = [...replayed, ...reports.flatMap((report) => report.used)];
  if (used.length === 0) {
    throw refusal(
      `the command replayed nothing from ${pool.shown()}. Check --dir and --session. Under the vitest plugin, run respool prune without a command.`,
    );
  }
  if (derived > reports.reduce((sum, { counts }) => sum + counts.derived, 0)) {
    throw refusal(
      "a run that the command finished itself had answers derived from other recordings, and which ones is not known. Give that run a session of its own.",
    );
  }
  const { obsolete: files } = surveySession(pool, used, settings);
  return files.length > 0 ? [{ session: pool, reason: "unused", files }] : [];
}
