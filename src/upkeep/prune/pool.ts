// Finds what a command leaves unused in the pool: the session of the requests that name none.

import { RespoolError } from "../../core/errors.js";
import { surveySession } from "../../runs/ending/obsolete.js";
import type { Engine } from "../../runs/engine.js";
import type { RunSettings } from "../../runs/options.js";
import type { RunReport } from "../../runs/report/journal.js";
import { type Removal, stampsOf } from "./removal.js";

export interface CommandResult {
  code: number;
  /** A signal reached us before the command ended. */
  interrupted: boolean;
  passed: boolean;
  reports: RunReport[];
}

const refusal = (cause: string): RespoolError =>
  new RespoolError("not_pruned", `Nothing was pruned: ${cause}`);

const FILTER_FLAG =
  /^(-t|--(testNamePattern|test-name-pattern|shard|changed|project|tags-?filter|exclude))(=|$)/i;
const TEST_FILE = /\.(test|spec|eval)\b/;

/** The argument that makes a vitest command run only some of the tests, if it has one. */
export function vitestFilterIn(command: string[]): string | undefined {
  const start = command.findIndex((word) => /(^|[/\\])vitest(@[^/]*|\.\w+)?$/.test(word));
  if (start === -1) return undefined;
  const args = command.slice(start + 1);
  return args.find((word, index) => {
    if (word.startsWith("-")) return FILTER_FLAG.test(word);
    const flag = args[index - 1] ?? "";
    if (/^(-c|--config)$/.test(flag)) return false;
    const mayBeValue = /^-[^=]+$/.test(flag) && !/^--(run$|no-|$)/.test(flag);
    return mayBeValue ? TEST_FILE.test(word) : word !== "run";
  });
}

export function checkRunsAllTests(command: string[]): void {
  const filter = vitestFilterIn(command);
  if (filter) {
    throw refusal(
      `with ${JSON.stringify(filter)} vitest runs only some tests, and the others' recordings would look unused. Give the command that runs them all.`,
    );
  }
}

/** `runCommand` runs the command against `engine`, which must be strict. This throws unless the command passed. */
export async function findUnused(
  engine: Engine,
  settings: RunSettings,
  runCommand: () => Promise<CommandResult>,
): Promise<Removal[]> {
  const pool = engine.store.session(settings.session);

  // The app may open and finish runs of its own, whose reports only it gets.
  const replayed = new Set<string>();
  let derived = 0;
  engine.listeners.add(({ session, outcome, file }) => {
    if (session !== pool.name) return;
    if (file) replayed.add(file);
    if (outcome === "derived") derived++;
  });
  const [startedAt, stamps] = [Date.now(), stampsOf(pool)];
  const exit = await runCommand();
  const reports = exit.reports.filter(({ session }) => session === pool.name);

  if (!exit.passed) {
    const ending = exit.interrupted
      ? "was interrupted"
      : exit.code
        ? `exited with code ${exit.code}`
        : "had a miss or an error";
    throw refusal(
      `the command ${ending}, so it may not have made every call. Make it pass in strict mode first.`,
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
  const { obsolete: files } = surveySession(pool, used, settings, startedAt);
  return files.length > 0 ? [{ session: pool, reason: "unused", files, stamps }] : [];
}
