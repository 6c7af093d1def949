import { RespoolError } from "../core/errors.js";
import { isObject, type Json } from "../core/json/values.js";
import type { Awaitable, ToolRules } from "../matching/rules.js";
import { watchModelReplies } from "./current-run.js";
import { beginTool, type ToolExecution } from "./execute.js";
import { findBackend, mayHaveBackend } from "./find-backend.js";
import { currentHost } from "./host.js";
import { recordThrown, replayThrown } from "./thrown.js";

const ALLOWED_TYPES = new Map([
  ["key", ["function"]],
  ["sanitize", ["function"]],
  ["version", ["string", "function"]],
]);

function findMistake(name: unknown, rules: unknown): string | undefined {
  if (typeof name !== "string" || !name) return "the tool needs a name";
  if (!isObject(rules)) return `the options of the ${name} tool must be an object`;
  for (const [option, value] of Object.entries(rules)) {
    const allowed = ALLOWED_TYPES.get(option);
    if (!allowed)
      return `the ${name} tool has the unknown option ${JSON.stringify(option)} (known: key, sanitize, version)`;
    if (value !== undefined && !allowed.includes(typeof value))
      return `the ${name} tool's ${option} must be a ${allowed.join(" or a ")}`;
  }
  return undefined;
}

/** A misspelled `sanitize` would otherwise write what it was meant to hide. */
export function checkToolRules(name: unknown, rules: unknown, where: string): void {
  const mistake = findMistake(name, rules);
  if (mistake) throw new RespoolError("bad_config", `Invalid ${where}: ${mistake}.`);
}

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

export interface ReplayToolOptions<Args extends unknown[], Output>
  extends Pick<ToolRules<Args[0], Output>, "sanitize"> {
  /** What counts in the match, in place of the arguments. It is called with the tool's arguments. */
  key?: (...args: Args) => unknown;
  /** A new value retires this tool's recordings. */
  version?: string | ((...args: Args) => Awaitable<string>);
}

/**
 * Wraps an async function so that its executions are recorded and replayed.
 * With no proxy and no replay variable in the environment it just calls `fn`.
 */
export function replayTool<Args extends unknown[], Result>(
  name: string,
  fn: (...args: Args) => Result,
  options: NoInfer<ReplayToolOptions<Args, Awaited<Result>>> = {},
): (...args: Args) => Promise<Awaited<Result>> {
  checkToolRules(name, options, "replayTool(name, fn, options)");
  if (typeof fn !== "function")
    throw new RespoolError("bad_config", `replayTool needs a function to wrap as the ${name} tool.`);
  const { key, sanitize, version } = options;
  watchModelReplies();

  async function wrapped(this: unknown, ...args: Args): Promise<Awaited<Result>> {
    const run = (): Result => fn.apply(this, args);
    const { recording } = currentHost();
    // A tool that is wrapped twice is recorded once. A replay skips the inner call, so its recordings would go to later calls.
    const isWrappedTwice = recording?.running && recording.name === name;
    const backend = !isWrappedTwice && mayHaveBackend() && (await findBackend());
    if (!backend) return await run();

    const rules: ToolExecution["rules"] = {
      key: key && (() => key(...args)),
      version: typeof version === "function" ? () => version(...args) : version,
      sanitize: sanitize as ToolExecution["rules"]["sanitize"],
    };
    const execution = await beginTool(backend, { name, input: inputOf(args), rules });
    if (execution.action === "replay") {
      if (execution.error) throw replayThrown(execution.error);
      return execution.output as Awaited<Result>;
    }
    let output: Awaited<Result>;
    try {
      output = await execution.within(run);
    } catch (error) {
      await execution.finish({ error: recordThrown(error) });
      throw error;
    }
    await execution.finish({ output: output as Json | undefined });
    return output;
  }
  // Agent SDKs name a tool after its function when nothing else does.
  return Object.defineProperty(wrapped, "name", { value: name });
}
