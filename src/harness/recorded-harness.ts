import type { Harness } from "vitest-evals/harness";
import { RespoolError } from "../core/errors.js";
import type { Session } from "../core/turn.js";
import { type LoadOptions, loadSession } from "../transcript/session.js";
import { checkedOutput, checkOptionNames, completed, type Output } from "./common.js";
import { toHarnessRun } from "./harness-run.js";

export interface RecordedHarnessOptions<Input, Out extends Output> extends LoadOptions {
  name?: string;
  /** The session for an input. Default: the input is the session's name. */
  session?: string | ((input: Input) => string);
  /** Default: the last answer, which this gets as `output`. */
  output?: (found: { input: Input; output: Output; session: Session }) => Out | Promise<Out>;
}

/** Gives stored sessions to judges. No app runs, and nothing is sent. */
export function recordedHarness<Input = string, Out extends Output = Output>(
  options: RecordedHarnessOptions<Input, Out> = {},
): Harness<Input, Out> {
  checkOptionNames("recordedHarness", options, ["name", "session", "output", "dir"]);
  const { name = "recorded", session: chosen, output: select, dir } = options;
  return {
    name,
    async run(input, context) {
      const sessionName = typeof chosen === "function" ? chosen(input) : (chosen ?? input);
      if (typeof sessionName !== "string") {
        throw new RespoolError(
          "bad_session",
          "recordedHarness needs a session's name. Pass one as the input, or give it a session option that returns one.",
        );
      }
      const session = loadSession(sessionName, { dir });
      const run = toHarnessRun(session);
      const output = select
        ? checkedOutput(await select({ input, output: run.output, session }))
        : run.output;
      return completed<Out>(run, output, context);
    },
  };
}
