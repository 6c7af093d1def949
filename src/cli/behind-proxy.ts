import { constants } from "node:os";
import { appEnvironment } from "../config/app-environment.js";
import { RespoolError } from "../core/errors.js";
import { isOffline } from "../core/modes.js";
import { startProcess } from "../core/system/start-process.js";
import type { Remedies } from "../runs/report/misses.js";
import type { ProxyServer } from "../server/server.js";
import type { CommandResult } from "../upkeep/prune/pool.js";
import { withCodexPointedAt } from "./codex.js";
import { say } from "./output.js";
import { type PytestOptions, pythonEnvironment } from "./python.js";
import { passSignalsOn } from "./signals.js";

type Exit = Pick<CommandResult, "code" | "interrupted">;

/** Runs a command as a shell would, and gives its exit code. */
function runChild(
  [command = "", ...args]: string[],
  env: Record<string, string>,
  keepsStdout = false,
): Promise<Exit> {
  const child = startProcess(command, args, {
    stdio: [0, keepsStdout ? 2 : 1, 2],
    env: { ...process.env, ...env },
  });
  let interrupted = false;
  const stopPassingOn = passSignalsOn(child, () => {
    interrupted = true;
  });
  return new Promise<Exit>((resolve, reject) => {
    child.once("exit", (code, signal) =>
      resolve({ code: code ?? 128 + (signal ? constants.signals[signal] : 0), interrupted }),
    );
    child.once("error", (error: NodeJS.ErrnoException) => {
      const cause =
        error.code === "ENOENT"
          ? "no such command. Check its name and PATH"
          : `${error.message}. Check that it is executable`;
      reject(new RespoolError("cannot_start", `Cannot start ${JSON.stringify(command)}: ${cause}.`));
    });
  }).finally(stopPassingOn);
}

/**
 * Runs a command behind a proxy, closes the proxy, and prints its misses and errors.
 * With `marksObsolete`, a command that passes has what it left unused marked in `session.json`.
 * With `keepsStdout`, its output goes to stderr, which leaves stdout for a report.
 */
export async function runBehindProxy(
  command: string[],
  { link, engine, close }: ProxyServer,
  {
    marksObsolete,
    keepsStdout,
    remedies,
    ...pytest
  }: { marksObsolete: boolean; keepsStdout?: boolean; remedies: Remedies } & PytestOptions,
): Promise<CommandResult> {
  const env = {
    ...appEnvironment(link, isOffline(engine.settings.mode)),
    ...pythonEnvironment(pytest),
  };
  const exit = await runChild(withCodexPointedAt(link.url, command), env, keepsStdout).catch(
    async (error: unknown) => {
      await close({});
      throw error;
    },
  );
  if (exit.interrupted) engine.hurry();
  const { problems } = engine.journal;
  // Asked twice, because closing can add a problem, such as a write that fails.
  const hasPassed = (): boolean => exit.code === 0 && !exit.interrupted && problems.length === 0;
  const reports = await close(marksObsolete ? { passed: hasPassed() } : {});
  const errors = problems.flatMap(({ code, message }) => (code === "miss" ? [] : message));
  for (const text of [...engine.journal.misses.describe(remedies), ...new Set(errors)]) say(text);
  return { ...exit, passed: hasPassed(), reports };
}
