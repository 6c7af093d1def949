import { hash } from "node:crypto";
import type { Harness, HarnessContext, HarnessRun } from "vitest-evals/harness";
import { valuesOfEnvironment } from "../client/environment-values.js";
import { findNonJson } from "../client/json-safety.js";
import { withScope } from "../client/scope.js";
import { pathVariable } from "../config/path-address.js";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Session } from "../core/turn.js";
import { slugify } from "../matching/slug.js";
import type { RunOptions } from "../runs/options.js";
import { type Capture, startCapture } from "./capture.js";
import { runCommand } from "./command.js";
import { checkedOutput, checkOptionNames, completed, contextOf, type Output } from "./common.js";
import { sessionRun } from "./harness-run.js";

export interface AppContext extends HarnessContext {
  /** A base URL that leads to this run, for a client or a server that the environment does not reach. */
  baseURL: string;
  /** `process.env` with that base URL, for a process that the function starts. */
  env: NodeJS.ProcessEnv;
}

interface CommonOptions<Input, Result, Out extends Output> {
  name?: string;
  /** Where the recordings go when there is no vitest plugin to say. Default: a session for each input. */
  session?: string | ((input: Input) => string);
  /** `result` is what the function returned or the command printed, and `output` is the model's last answer. */
  output?: (found: { input: Input; result: Result; output: Output; session: Session }) => Out | Promise<Out>;
}

interface FunctionApp<Input, Result> {
  run: (input: Input, context: AppContext) => Result | Promise<Result>;
  command?: never;
}

interface CommandApp<Input> {
  /** A program and its arguments. It gets the input on stdin: a string as it is, anything else as JSON. */
  command: readonly string[] | ((input: Input) => readonly string[]);
  cwd?: string;
  /** Added to this process's environment. */
  env?: Record<string, string>;
  run?: never;
}

export type AppHarnessOptions<Input, Result, Out extends Output> = CommonOptions<Input, Result, Out> &
  (FunctionApp<Input, Result> | CommandApp<Input>);

function sessionFor<Input>(
  name: string,
  chosen: CommonOptions<Input, never, never>["session"],
  input: Input,
): RunOptions {
  if (chosen !== undefined)
    return typeof chosen === "function" ? { session: chosen(input) } : { session: chosen, pool: true };
  const text = typeof input === "string" ? input : (JSON.stringify(input) ?? "");
  const own = [slugify(text, 40), hash("sha256", text).slice(0, 8)].filter(Boolean).join("-");
  // Another test may give the same input, so this run cannot tell what is obsolete.
  return { session: `${name}/${own}`, pool: true };
}

const noTraffic = (): RespoolError =>
  new RespoolError(
    "no_traffic",
    "No request of the app came through respool. Check that it reads OPENAI_BASE_URL and sets no base URL of its own. " +
      "A client made before the run needs the vitest plugin, `respool run`, or the baseURL that the function is given.",
  );

/** Evaluates a function or a program by what it sends through the proxy, whatever it is written with. */
export function appHarness<Input = string, Result = string, Out extends Output = Output>(
  options: AppHarnessOptions<Input, Result, Out>,
): Harness<Input, Out> {
  if ((typeof options?.run === "function") === (options?.command !== undefined)) {
    throw new RespoolError(
      "bad_config",
      'appHarness needs either run, a function, or command, such as ["python", "agent.py"].',
    );
  }
  checkOptionNames("appHarness", options, ["name", "session", "output", "run", "command", "cwd", "env"]);
  const { name = "app", output: select } = options;
  const inProcess = options.run !== undefined;

  const runApp = async (input: Input, context: HarnessContext, { scope, env }: Capture): Promise<Result> => {
    if (options.run) {
      const { run } = options;
      const appContext = { ...context, baseURL: env.OPENAI_BASE_URL, env: { ...process.env, ...env } };
      return withScope(scope, () => run(input, appContext));
    }
    const command = typeof options.command === "function" ? options.command(input) : options.command;
    const own = { ...process.env, ...options.env };
    const whole = { ...own, ...env, ...pathVariable(env.OPENAI_BASE_URL.replace(/\/v1$/, ""), own) };
    return (await runCommand({ command, input, cwd: options.cwd, env: whole, context })) as Result;
  };

  return {
    name,
    async run(input, given) {
      const context = contextOf(given);
      context.signal?.throwIfAborted();
      const runOptions = (): RunOptions => ({
        ...sessionFor(name, options.session, input),
        ...valuesOfEnvironment({ ...process.env, ...(options.run ? {} : options.env) }),
      });
      const capture = await startCapture(runOptions, inProcess);
      const startedAt = performance.now();
      const [settled] = await Promise.allSettled([runApp(input, context, capture)]);
      const totalMs = Math.round(performance.now() - startedAt);
      const { session, problems } = await capture.end(settled.status === "fulfilled");
      const timed = (run: HarnessRun): HarnessRun => ({ ...run, timings: { ...run.timings, totalMs } });
      try {
        // A miss is the cause of whatever the app made of it.
        if (problems.length > 0) throw new RespoolError("miss", problems.join("\n\n"));
        if (settled.status === "rejected") throw settled.reason;
        const result = settled.value;
        const run = timed(sessionRun(session));
        const returned = inProcess && !findNonJson(result, "result") ? (result as Output) : run.output;
        const output = select
          ? checkedOutput(await select({ input, result, output: run.output, session }))
          : returned;
        const mayHaveBypassedProxy = output === undefined || (inProcess && capture.hasOwnProxy);
        if (session.entries.length === 0 && mayHaveBypassedProxy) throw noTraffic();
        // A cache or a guardrail may have answered, so this is no error.
        if (session.entries.length === 0) process.stderr.write(`respool: ${noTraffic().message}\n`);
        return completed<Out>(run, output, context);
      } catch (thrown) {
        const error =
          thrown instanceof Error && Object.isExtensible(thrown)
            ? thrown
            : new Error(messageOf(thrown), { cause: thrown });
        const run = timed(sessionRun(session, [{ type: error.name, message: error.message }]));
        // Where vitest-evals looks for the run of a failed test.
        throw Object.assign(error, { vitestEvalsRun: completed(run, undefined, context) });
      }
    },
  };
}
