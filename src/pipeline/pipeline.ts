import type { Call, FoundReply, ReplySource } from "./call.js";
import { explainMiss } from "./miss.js";
import { decide } from "./modes.js";
import { Recorder } from "./recorder.js";
import type { Run } from "./run.js";
/**
 * The path of every call. It throws a `RespoolError` that is safe to show, for the transport to report in its own way.
 * `label` names the call in a failure until it is identified.
 */
export async function serveCall(run: Run, label: string, identify: () => Promise<Call>): Promise<void> {
  let shown = label;
  try {
    const call = await identify();
    shown = call.label;
    const policy = run.policyFor(call.kind);
    const found = policy.replays ? firstFound(call.sources) : undefined;
    switch (decide(policy, found !== undefined)) {
      case "serve":
        return await found?.serve();
      case "forward":
        return await run.track(call.kind, (abandoned) => forwardAndRecord(run, call, abandoned));
      case "miss":
        throw await explainMiss(run, call);
    }
  } catch (error) {
    throw run.fail(error, shown);
  }
}

function firstFound(sources: readonly ReplySource[]): FoundReply | undefined {
  for (const source of sources) {
    const found = source();
    if (found) return found;
  }
  return undefined;
}

async function forwardAndRecord(run: Run, call: Call, abandoned: AbortSignal): Promise<void> {
  const recorder = new Recorder(run, call);
  try {
    for await (const result of call.forward(recorder, abandoned)) recorder.record(result);
  } finally {
    recorder.skip();
  }
}
