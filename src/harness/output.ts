import type { HarnessContext, HarnessRun, JsonValue } from "vitest-evals/harness";
import { findNonJson } from "../client/json-safety.js";
import { RespoolError } from "../core/errors.js";

export type Output = JsonValue | undefined;

export function checkedOutput(value: unknown): Output {
  const problem = value === undefined ? undefined : findNonJson(value, "output");
  if (!problem) return value as Output;
  throw new RespoolError(
    "bad_output",
    `The harness's ${problem}, which JSON cannot hold. Return plain data from its output option.`,
  );
}

/** The run with its final output, and the artifacts that were set on the way. */
export function completed<T extends Output>(
  { output: _fromTraffic, ...run }: HarnessRun,
  output: Output,
  { artifacts = {} }: Partial<HarnessContext> = {},
): HarnessRun<T> {
  return {
    ...(output !== undefined && { output }),
    ...run,
    ...(Object.keys(artifacts).length > 0 && { artifacts }),
  } as HarnessRun<T>;
}
