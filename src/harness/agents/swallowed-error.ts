import { promiseHooks } from "node:v8";
import { invokeFunctionTool, RunContext, tool } from "@openai/agents";
import { recordThrown } from "../../client/thrown.js";
import type { ToolError } from "../../core/recording.js";
import { unsupportedSdk } from "./sdk-hooks.js";

const DEFAULT_ERROR_TEXT = "An error occurred while running the tool. Please try again.";

/** The failure behind the SDK's stock text, for when the exception itself was not seen. */
export const errorBehind = (output: unknown): ToolError | undefined =>
  output === DEFAULT_ERROR_TEXT ? { message: DEFAULT_ERROR_TEXT } : undefined;

/**
 * Calls a tool's `invoke`, and reports an exception that the SDK turns into text for the model.
 *
 * `tool()` keeps `execute` in a closure and offers no event for this. But its `invoke` is two async calls
 * around `_invoke(…).catch(…)`, so the third promise that it makes is the one that rejects, and the last
 * gets it as its parent. Any other shape, as of a hand-made tool, is left alone.
 * Nothing public serves: `errorFunction` is in the same closure, and the trace gets only a redacted text.
 */
export function invokeWatchingErrors<T>(invoke: () => T, onError: (error: ToolError) => void): T {
  const made: { promise: Promise<unknown>; parent?: Promise<unknown> }[] = [];
  const stop = promiseHooks.onInit((promise, parent) => made.push({ promise, parent }));
  try {
    return invoke();
  } finally {
    stop();
    const execution = made[2];
    if (
      execution &&
      made.at(-1)?.parent === execution.promise &&
      made.slice(0, 3).every(({ parent }) => !parent)
    )
      execution.promise.catch((error: unknown) => onError(recordThrown(error)));
  }
}

/** Tries the watch on a tool that throws, so that an SDK of another shape cannot report failed tools as ok. */
export async function checkToolErrorsAreSeen(): Promise<void> {
  const probe = tool({
    name: "respool_probe",
    description: "",
    parameters: { type: "object", properties: {}, required: [], additionalProperties: false },
    execute: () => Promise.reject(new Error("Expected")),
    errorFunction: null,
  });
  let seen: ToolError | undefined;
  const invoke: typeof probe.invoke = (...args) =>
    invokeWatchingErrors(
      () => probe.invoke(...args),
      (error) => {
        seen = error;
      },
    );
  const call = { tool: { ...probe, invoke }, runContext: new RunContext(), input: "{}", details: {} };
  await invokeFunctionTool(call).catch(() => undefined);
  if (!seen) throw unsupportedSdk("hides the exception of a tool that throws");
}
