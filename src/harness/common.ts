// What every harness does with its options, its context and its output.

import type { HarnessContext, HarnessRun, JsonValue } from "vitest-evals/harness";
import { findNonJson } from "../client/json-safety.js";
import { RespoolError } from "../core/errors.js";

export type Output = JsonValue | undefined;

/** Tests are often not type-checked, and a misspelt option would be ignored. */
export function checkOptionNames(owner: string, options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new RespoolError(
    "bad_config",
    `${owner} has no option ${JSON.stringify(unknown)}. It takes: ${known.join(", ")}.`,
  );
}

/** A harness may be run by hand, with no context from vitest-evals. */
export function contextOf({
  signal,
  artifacts = {},
  setArtifact,
}: Partial<HarnessContext> = {}): HarnessContext {
  return {
    signal,
    artifacts,
    setArtifact: setArtifact ?? ((name, value) => void Object.assign(artifacts, { [name]: value })),
  };
}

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
