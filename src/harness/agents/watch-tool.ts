import { type FunctionTool, RunContext, type Tool } from "@openai/agents";
import { withHost } from "../../client/host.js";
import { recordThrown } from "../../client/thrown.js";
import { asObject, asString, parseJson } from "../../core/json/values.js";
import { endModelCall, type Observation, type ToolUse } from "./observation.js";
import { frames } from "./sdk-hooks.js";
import { errorBehind, invokeWatchingErrors } from "./swallowed-error.js";
import { copyWith } from "./watched-agent.js";

type Invocation = Parameters<FunctionTool["invoke"]>;

export interface ToolInvocation {
  tool: FunctionTool;
  use: ToolUse;
  runContext: Invocation[0];
  details: Invocation[2];
  /** Runs the real tool. An exception that the SDK swallows is left in `use.error`. */
  execute(): Promise<unknown>;
}

/** A tool that is written by hand may leave out its type. */
export const isFunctionTool = (tool: Tool): tool is FunctionTool =>
  "invoke" in tool && typeof tool.invoke === "function";

/** A tool that is written by hand may have its name in another field. */
export function nameOf(tool: Tool): string {
  const { name, toolName, function: described } = asObject(tool) ?? {};
  return asString(name ?? toolName ?? asObject(described)?.name) ?? "unknown";
}

/** A tool that is written by hand may take its input first, with no context before it. */
function parsedArguments(first: unknown, second: unknown): unknown {
  const input = second === undefined && !(first instanceof RunContext) ? first : second;
  const parsed = typeof input === "string" ? parseJson(input) : undefined;
  return parsed === undefined ? input : parsed;
}

/** Gives each function tool a copy whose calls are noted and go through `perform`. The user's tools stay as they are. */
export function toolWatcher(
  observation: Observation,
  perform: (invocation: ToolInvocation) => Promise<unknown>,
): (tool: Tool) => Tool {
  const copies = new WeakMap<Tool, Tool>();

  async function invoke(tool: FunctionTool, ...[runContext, input, details]: Invocation): Promise<unknown> {
    const frame = frames.getStore();
    endModelCall(frame?.run);
    const use: ToolUse = {
      name: nameOf(tool),
      callId: details?.toolCall?.callId ?? `runtime:${nameOf(tool)}:${observation.uses.length + 1}`,
      arguments: parsedArguments(runContext, input),
      run: frame?.run,
      startedAt: Date.now(),
    };
    observation.uses.push(use);
    const execute = (): Promise<unknown> =>
      invokeWatchingErrors(
        () => tool.invoke(runContext, input, details),
        (error) => Object.assign(use, { error }),
      );
    // On a timeout the SDK moves on without waiting for the tool.
    const signal = details?.signal;
    const onAbort = (): unknown =>
      Object.assign(use, { error: recordThrown(signal?.reason), finishedAt: Date.now() });
    signal?.addEventListener("abort", onAbort);
    try {
      use.output = await withHost(
        { onServed: (name, served) => name === use.name && Object.assign(use, { served }) },
        () => frames.run(frame && { ...frame, use }, perform, { tool, use, runContext, details, execute }),
      );
      use.error ??= errorBehind(use.output);
      return use.output;
    } catch (error) {
      use.error = recordThrown(error);
      throw error;
    } finally {
      signal?.removeEventListener("abort", onAbort);
      use.finishedAt ??= Date.now();
    }
  }

  return (tool) => {
    if (!isFunctionTool(tool)) return tool;
    const copy = copies.get(tool) ?? copyWith(tool, { invoke: (...args) => invoke(tool, ...args) });
    copies.set(tool, copy).set(copy, copy);
    return copy;
  };
}
