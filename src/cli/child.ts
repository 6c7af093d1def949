import { constants } from "node:os";
import spawn from "cross-spawn";
import { RespoolError } from "../core/errors.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** Runs a command as a shell would, and gives its exit code. `interrupted` is true when a signal came first. */
export function runChild(
  [command = "", ...args]: string[],
  env: Record<string, string>,
): Promise<{ code: number; interrupted: boolean }> {
  const child = spawn(command, args, { stdio: "inherit", env: { ...process.env, ...env } });
  let interrupted = false;
  const passOn = (signal: NodeJS.Signals): void => {
    interrupted = true;
    // A terminal sends Ctrl-C to the child itself, and many programs take a second one as "quit now".
    if (signal !== "SIGINT" || !process.stdin.isTTY) child.kill(signal);
  };
  for (const signal of SIGNALS) process.on(signal, passOn);
  return new Promise<{ code: number; interrupted: boolean }>((resolve, reject) => {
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
  }).finally(() => {
    for (const signal of SIGNALS) process.off(signal, passOn);
  });
}
