import { once } from "node:events";
import { ToolTimeoutError } from "@openai/agents";
import { beginTool, type RunningTool } from "../../client/execute.js";
import { type ToolBackend, withHost } from "../../client/host.js";
import { recordThrown, replayThrown } from "../../client/thrown.js";
import { type Json, omit } from "../../core/json/values.js";
import type { ToolError, ToolResult } from "../../core/recording.js";
import type { ToolRules } from "../../matching/rules.js";
import type { OpenAiAgentsToolContext, OpenAiAgentsToolReplayPolicies } from "./options.js";
import { findVitestEvalsRecording } from "./vitest-evals-recording.js";
import type { ToolInvocation } from "./watch-tool.js";

type Rules = ToolRules<unknown, Json, unknown>;

export interface Replaying {
  backend(): Promise<ToolBackend>;
  policies: OpenAiAgentsToolReplayPolicies<unknown>;
  context: Omit<OpenAiAgentsToolContext<unknown>, "runContext" | "details" | "tool">;
  /** Recordings being written after the SDK gave up on their tool. */
  endings: Promise<unknown>[];
}

async function replay(
  { tool, use, details }: ToolInvocation,
  { output, error }: ToolResult,
): Promise<unknown> {
  if (!error) return output;
  if (error.handled) {
    use.error = omit(error, ["handled"]) as ToolError;
    return output;
  }
  // Only the SDK's own timer leads to the tool's timeout behaviour, so the replay waits for it.
  if (error.timedOut && tool.timeoutMs && details?.signal) {
    if (!details.signal.aborted) await once(details.signal, "abort");
    throw details.signal.reason;
  }
  throw replayThrown(error);
}

async function record(
  { use, details, execute }: ToolInvocation,
  running: RunningTool,
  { endings }: Replaying,
) {
  const signal = details?.signal;
  let ending: Promise<void> | undefined;
  const end = (result?: ToolResult): Promise<void> =>
    (ending ??= result ? running.finish(result) : running.cancel());
  // A timeout is the tool's own outcome, and is recorded. Any other abort is not.
  const onAbort = (): void => {
    const timedOut = signal?.reason instanceof ToolTimeoutError;
    const error = { ...recordThrown(signal?.reason), timedOut };
    endings.push(end(timedOut ? { error } : undefined).catch(() => {}));
  };
  signal?.addEventListener("abort", onAbort);
  let output: unknown;
  try {
    signal?.throwIfAborted();
    output = await running.within(execute);
  } catch (error) {
    await end(signal?.aborted ? undefined : { error: recordThrown(error) });
    throw error;
  } finally {
    signal?.removeEventListener("abort", onAbort);
  }
  // With both, the output is what the model was told about the error.
  await end({ output: output as Json | undefined, error: use.error && { ...use.error, handled: true } });
  return output;
}

/** Runs one call of a function tool: from its recording, when `toolReplay` names it. */
export async function replayOrRun(invocation: ToolInvocation, replaying: Replaying): Promise<unknown> {
  const { tool, use, runContext, details } = invocation;
  const { policies } = replaying;
  const { namespace = use.name } = details?.toolCall ?? {};
  const name = namespace === use.name ? use.name : `${namespace}.${use.name}`;
  const policy = [name, use.name].flatMap((key) => (Object.hasOwn(policies, key) ? [policies[key]] : []))[0];
  if (!policy) return invocation.execute();

  const { key, ...rules } = (policy === true ? {} : policy) as Rules;
  const backend = await replaying.backend();
  let keyInput = use.arguments;
  const keepKey: Rules["key"] = async (args, context) => (keyInput = await key?.(args, context));
  const execution = await withHost({ onServed: (_, served) => Object.assign(use, { served }) }, () =>
    beginTool(backend, {
      name,
      input: use.arguments,
      context: { ...replaying.context, runContext, details, tool },
      rules: { ...rules, key: key && keepKey },
      fallback: async ({ version, problem }) =>
        problem ? undefined : findVitestEvalsRecording(use.name, keyInput, version),
    }),
  );
  return execution.action === "replay"
    ? replay(invocation, execution)
    : record(invocation, execution, replaying);
}
