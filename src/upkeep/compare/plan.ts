import { basename } from "node:path";
import type { RepeatedRequest } from "../../core/dialect.js";
import { isOrigin, type RecordedRequest } from "../../core/http/exchange.js";
import type { HttpRecording } from "../../core/recording.js";
import { isUnfinished } from "../../core/turn.js";
import { dialectOf, providerNamed, readTurn } from "../../dialects/index.js";
import type { ServerState } from "../../dialects/server-state.js";
import { atOwnProvider } from "../../dialects/traced/own-provider.js";
import type { Secrets } from "../../redaction/secrets.js";
import type { Engine } from "../../runs/engine.js";
import type { Run } from "../../runs/run.js";
import { eachEntry, readEntries } from "../../store/entries.js";
import { safeSessionName } from "../../transcript/safe-names.js";
import { summarizeHttp } from "../../transcript/summary.js";
import { isAnswered, type MeasuredAnswer, measuredAnswer } from "./measured-answer.js";

export interface Choice {
  model?: string;
  /** Only the calls that were recorded at this named upstream. */
  provider?: string;
  remoteTools?: boolean;
}

export const SKIP_REASONS = {
  notGeneration: "not a text generation call",
  noAnswer: "recorded with an error, or without its final answer",
  otherProvider: "recorded at another upstream (choose it with --provider)",
  noUpstream: "recorded at an intercepted host, for which compare has no key",
  remoteTools: "would let the model use an MCP server or a kept container (allow with --remote-tools)",
  noHistory: "part of a conversation that the recordings do not hold whole",
} as const;
export type SkipReason = keyof typeof SKIP_REASONS;

/** Where a call is recorded, with no secret in the names. */
export interface Shown {
  session: string;
  file: string;
}

export interface PlannedCall {
  run: Run;
  shown: Shown;
  recording: HttpRecording;
  asked?: string;
  recorded: MeasuredAnswer;
  /** On demand, since a long chain's requests are together far larger than its recordings. */
  prepare(): RepeatedRequest;
  redactRequest(request: RecordedRequest): RecordedRequest;
}

export type Plan = PlannedCall | { shown: Shown; skipped: SkipReason };

function recordedAnswer(
  recording: HttpRecording,
  state: ServerState | undefined,
): MeasuredAnswer | undefined {
  const first = readTurn(recording);
  const wasPolled = isUnfinished(first.turn.status);
  const reading = wasPolled ? state?.finalReading?.(recording) : first;
  if (!reading || !isAnswered(reading)) return undefined;
  return measuredAnswer(reading, recording, wasPolled ? undefined : recording.durationMs || undefined);
}

/** Azure takes the deployment in the path for the model. */
function withModelInPrefix(request: RecordedRequest, model: string | undefined): RecordedRequest {
  const prefix =
    model && request.prefix && providerNamed(request.upstream)?.prefixFor?.(request.prefix, model);
  return prefix && prefix !== request.prefix ? { ...request, prefix } : request;
}

/** The recording may be older than some of the `secrets`, which are neither shown nor sent. */
function planFor(run: Run, secrets: Secrets, file: string, stored: HttpRecording, choice: Choice): Plan {
  // A model alone names one at the default upstream, where any traced call can be asked.
  const staysPut = choice.model !== undefined && choice.provider === undefined;
  const recording = staysPut ? stored : { ...stored, request: atOwnProvider(stored) };
  const redacted = secrets.recording(recording, dialectOf);
  const shown = {
    session: safeSessionName(run.session.name, secrets),
    file: basename(run.session.shown(file)),
  };
  const skip = (skipped: SkipReason): Plan => ({ shown, skipped });
  const request = withModelInPrefix(recording.request, choice.model);
  const dialect = dialectOf(request);
  const repeated = !request.encoding && dialect.reader.askAgain?.(request, choice.model);
  if (!repeated) return skip("notGeneration");
  if (isOrigin(request.upstream)) return skip("noUpstream");
  // A model's name means something to one provider only.
  if ((choice.model ?? choice.provider) !== undefined && request.upstream !== choice.provider)
    return skip("otherProvider");
  if (!choice.remoteTools && repeated.usesRemoteTools) return skip("remoteTools");
  const state = run.stateOf(dialect);
  const recorded = recordedAnswer({ ...recording, response: redacted.response }, state);
  if (!recorded) return skip("noAnswer");
  const withHistory = state?.withHistory?.({ ...recording, request });
  if (state?.withHistory && !withHistory) return skip("noHistory");
  return {
    run,
    shown,
    recording,
    asked: summarizeHttp(redacted.request, redacted.response).asked,
    // An answer that was polled for comes from another recording.
    recorded: secrets.json(recorded),
    prepare: () => withHistory?.(choice.model) ?? repeated,
    redactRequest: (asked) => secrets.request(asked, dialect),
  };
}

/** The sessions' API calls in their order. It only reads, and holds one session at a time. */
export function* plansFor(
  engine: Engine,
  sessions: ReadonlyMap<string, ReadonlySet<string> | "all">,
  choice: Choice,
): Generator<Plan> {
  for (const [session, files] of sessions) {
    const run = engine.open({ session });
    const { current, obsolete } = readEntries(run.session, run.session.allFiles());
    const isNamed = (file: string): boolean => files !== "all" && files.has(file);
    for (const { file, recording } of [...current, ...eachEntry(run.session, obsolete.filter(isNamed))]) {
      if (recording.kind !== "http") continue;
      if (files === "all" || isNamed(file)) yield planFor(run, engine.secrets, file, recording, choice);
      // As a replay would, so that a conversation holds the turns before the next one and no others.
      const { request, response, conversation: marks } = recording;
      run
        .stateOf(dialectOf(request))
        ?.note({ request, response: () => response, marks, take: { file }, how: "replayed" });
    }
  }
}
