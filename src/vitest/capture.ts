import { callProxy } from "../client/proxy.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import { isJudges } from "../core/recording.js";
import type { Session, ToolCall } from "../core/turn.js";
import type { RunReport } from "../runs/report/journal.js";
import { sessionOf } from "../transcript/session.js";
import { runningTest } from "./running-test.js";

/** What a test has done so far, sanitized like its recordings. It reads the same live and replayed. */
export interface Capture {
  /** The API calls that have been answered, in that order. */
  requests: RecordedRequest[];
  /** The same shape as `loadSession` gives. */
  transcript: Session;
  /** The calls that the model made in all conversations, each once, with their results. */
  toolCalls: ToolCall[];
}

/** The running test's traffic in this attempt, without its judges' calls. */
export async function capture(): Promise<Capture> {
  const { proxy, runId } = runningTest("capture");
  const { session, entries = [] } = await callProxy<RunReport>(proxy, `runs/${runId}`);
  const own = entries.filter((entry) => !isJudges(entry));
  const transcript = sessionOf(session, own);
  // Branches of a conversation share their first calls.
  const calls = new Map(
    transcript.conversations.flatMap(({ toolCalls }) => toolCalls.map((one) => [one.call, one])),
  );
  return {
    requests: own.flatMap(({ recording }) => (recording.kind === "http" ? [recording.request] : [])),
    transcript,
    toolCalls: [...calls.values()],
  };
}
