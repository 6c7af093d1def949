import {
  isStream,
  type RecordedRequest,
  type RecordedResponse,
  responseBytes,
} from "../core/http/exchange.js";
import type { HttpRecording } from "../core/recording.js";
import type { Candidate } from "../matching/identity.js";
import { rewriteResponse } from "../matching/rewrite.js";
import type { ApiLookup, Client, FoundReply } from "../runs/call.js";
import { drawFault, pause, sendFault } from "../runs/faults.js";
import { responseOf, type StoredReply, withDuration } from "../runs/reply-cache.js";
import type { Run } from "../runs/run.js";
import { summarizeHttp } from "../transcript/summary.js";
import { type FoundTake, findTake } from "./find-take.js";
import { isProvisional } from "./live/stored-errors.js";
import { restyled } from "./other-styles.js";
import { DUE, isDue, isUnfitToScore } from "./refresh.js";
import { forgetPolls } from "./tools/tool-polls.js";

export function sendResponse(response: RecordedResponse, outcome: string, client: Client): void {
  const bytes = responseBytes(response);
  client.send(
    response.status,
    { ...response.headers, "content-length": `${bytes.length}`, "x-respool": outcome },
    bytes,
  );
}

async function sendPaced(
  response: RecordedResponse,
  durationMs: number,
  speed: number,
  outcome: string,
  client: Client,
  onLeftEarly: () => void,
): Promise<void> {
  const start = performance.now();
  const until = async (ms: number): Promise<void> => {
    const wait = start + ms / speed - performance.now();
    if (wait >= 1) await pause(wait, client);
  };
  if (!isStream(response) || response.encoding) {
    await until(durationMs);
    return client.gone.aborted ? onLeftEarly() : sendResponse(response, outcome, client);
  }
  client.open(response.status, { ...response.headers, "x-respool": outcome });
  for (const [index, frame] of response.body.entries()) {
    await until(response.times?.[index] ?? (durationMs * (index + 1)) / response.body.length);
    await client.write(Buffer.from(frame));
  }
  client.end();
}

/** Who gets a replay. */
interface Recipient {
  client: Client;
  /** It may be left out when the run does not capture and the request changes no server state. */
  request?: RecordedRequest;
  tag?: string;
}

export function findRecorded(
  run: Run,
  lookup: ApiLookup,
  candidates: readonly Candidate[] | undefined,
  to: Recipient,
  isJustAccepted = false,
): FoundReply | undefined {
  const upcoming = run.takes.upcoming(lookup.stem);
  const found = findTake(run, lookup, candidates, run.engine.replies);
  if (run.takes.upcoming(lookup.stem) < upcoming) forgetPolls(run);
  if (!found) return undefined;
  const { metadata } = found.stored;
  if (isDue(run, "http", metadata) || isUnfitToScore(run, lookup.label, metadata, to.tag)) return DUE;
  const atStem = { ...lookup, stem: found.stem };
  return {
    serve: () => playBack(run, atStem, found, to, isJustAccepted),
    isProvisional: isProvisional(run, atStem, found.stored, to.request),
  };
}

function playBack(
  run: Run,
  lookup: ApiLookup,
  { stored, candidate, use }: FoundTake<StoredReply>,
  { client, request, tag }: Recipient,
  isJustAccepted: boolean,
): void | Promise<void> {
  // A caller may have left while its request was being keyed.
  if (request && (client.hasLeft ?? client.gone.aborted)) return;
  const { metadata } = stored;
  const { variables, isOtherStyle } = candidate;
  const { stem, label, dialect } = lookup;
  const rewriters = run.todaysValues
    .forReplay(metadata, variables, dialect, lookup.leansOnServerState)
    .filter(({ mayMatchReply }) => mayMatchReply?.(stored.bytes) ?? true);
  const isRewritten = rewriters.length > 0 || isOtherStyle;
  const usualOutcome = isOtherStyle ? "derived" : "replayed";
  const outcome = isJustAccepted ? "accepted" : usualOutcome;
  const response = (): RecordedResponse => {
    const recorded = rewriters.reduce(rewriteResponse, responseOf(stored));
    return isOtherStyle && request ? restyled(recorded, request, dialect) : recorded;
  };
  const forApp = (): RecordedResponse => run.withSecretsBack(response(), dialect);
  const fault = drawFault(run, stem, label);
  if (fault) return sendFault(fault, forApp(), dialect, client);

  const number = run.takes.upcoming(stem);
  const take = use();
  if (request) {
    run.acceptedReplies.note(metadata.accepted, () => ({ request, response: response() }));
    run.objects.note(request, response, metadata, stored.recordedAs);
    run.stateOf(dialect)?.note({ request, response, marks: metadata.conversation, take, how: "replayed" });
  }
  const asServed = (request: RecordedRequest): HttpRecording => {
    const sent = response();
    const summary = isRewritten ? summarizeHttp(request, sent) : metadata.summary;
    return { ...metadata, summary, request, response: sent };
  };
  const recording = request && (() => asServed(request));
  run.served({ outcome, label, take, tag, saved: stored.saved, recording });

  if (run.options.speed > 0)
    return sendPaced(
      withDuration(forApp(), metadata),
      metadata.durationMs,
      run.options.speed,
      outcome,
      client,
      () => run.takes.giveBack(stem, number),
    );
  if (isRewritten || isJustAccepted) sendResponse(withDuration(forApp(), metadata), outcome, client);
  else client.send(stored.status, stored.headers, stored.bytes);
}
