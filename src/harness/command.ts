import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { HarnessContext } from "vitest-evals/harness";
import { projectSecrets } from "../config/settings.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { printable } from "../core/printable.js";
import { startProcess } from "../core/system/start-process.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";

export interface CommandRun {
  command: readonly string[];
  input: unknown;
  cwd?: string;
  env: NodeJS.ProcessEnv;
  context: HarnessContext;
}

const KEPT_CHARACTERS = 4000;

/** Runs a program, with no shell, with the input on stdin. Returns its stdout, and throws when it fails. */
export async function runCommand({ command, input, cwd, env, context }: CommandRun): Promise<string> {
  const [program, ...args] = Array.isArray(command) ? command : [];
  if (!program) {
    throw new RespoolError(
      "bad_config",
      'appHarness\'s command must be a program and its arguments, as in ["python", "agent.py"].',
    );
  }
  const stdin = typeof input === "string" ? input : JSON.stringify(input);
  const { signal } = context;
  const child = startProcess(program, args, { cwd, env, signal, killSignal: "SIGKILL" });
  // A program is free not to read its input.
  child.stdin?.on("error", () => undefined).end(stdin);
  const streams = [child.stdout, child.stderr] as [Readable, Readable];
  const [[code, killedBy], stdout, stderr] = await Promise.all([
    once(child, "close"),
    text(streams[0]),
    text(streams[1]),
  ]).catch((error: unknown) => {
    for (const stream of streams) stream.destroy();
    signal?.throwIfAborted();
    const message = `Cannot start ${JSON.stringify(program)}: ${messageOf(error)}. Check its name, PATH and cwd.`;
    throw new RespoolError("cannot_start", message);
  });

  const secrets = await projectSecrets(environmentSecrets(env));
  const tailOf = (output: string): string =>
    printable(secrets.text(output).slice(-KEPT_CHARACTERS).replaceAll("\r\n", "\n"));
  if (stdout) context.setArtifact("stdout", tailOf(stdout));
  if (stderr) context.setArtifact("stderr", tailOf(stderr));
  if (code === 0) return stdout;
  const ending = killedBy ? `was ended by ${killedBy}` : `exited with code ${code}`;
  throw new RespoolError("app_failed", `${JSON.stringify(program)} ${ending}.\n${tailOf(stderr)}`.trim());
}
