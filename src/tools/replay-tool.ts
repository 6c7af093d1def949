import type { ToolRules } from "../matching/rules.js";
import type { Json } from "../protocol/json.js";
import { executeTool } from "./execute.js";
import { findBackend } from "./find-backend.js";

/** What agent frameworks pass after a tool's arguments. It differs on every call and is no input. */
function isFrameworkContext(value: unknown): boolean {
  if (value === undefined || value instanceof AbortSignal) return true;
  if (typeof value !== "object" || value === null) return false;
  const has = (...fields: string[]): boolean => fields.every((field) => field in value);
  return (
    has("toolCall") ||
    has("toolCallId") ||
    has("context", "usage") ||
    has("signal", "requestId") ||
    has("artifacts", "setArtifact") ||
    (has("signal") && Object.keys(value).length === 1)
  );
}

function inputOf([first, ...rest]: unknown[]): unknown {
  const more = rest.slice(0, rest.findLastIndex((value) => !isFrameworkContext(value)) + 1);
  if (more.length === 0) return first;
  return { arguments: [first ?? null, ...more.map((value) => (isFrameworkContext(value) ? null : value))] };
}

/**
 * Wraps an async function so that its executions are recorded and replayed.
 * With no proxy and no replay variable in the environment it just calls `fn`.
 */
export function replayTool<Args extends unknown[], Result>(
  name: string,
  fn: (...args: Args) => Result,
  options: NoInfer<ToolRules<Args[0], Awaited<Result>, Args[1]>> = {},
): (...args: Args) => Promise<Awaited<Result>> {
  return async function (this: unknown, ...args: Args): Promise<Awaited<Result>> {
    const run = (): Result => fn.apply(this, args);
    const finding = findBackend();
    const backend = finding && (await finding);
    if (!backend) return await run();
    const rules = options as ToolRules<unknown, Json, unknown>;
    return (await executeTool(backend, {
      name,
      input: inputOf(args),
      args: args[0],
      context: args[1],
      rules,
      run,
    })) as Awaited<Result>;
  };
}
