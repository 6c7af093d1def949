import {
  isStream,
  type RecordedRequest,
  type RecordedResponse,
  responseBytes,
} from "../core/http/exchange.js";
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

/** `request` may be left out when the run does not capture and the request changes no server state. */
export function findRecorded(
  run: Run,
  lookup: ApiLookup,
  candidates: readonly Candidate[],
  client: Client,
  request?: RecordedRequest,
  tag?: string,
  isJustAccepted = false,
): FoundReply | undefined {
  const upcoming = run.takes.upcoming(lookup.stem);
  const found = findTake(run, lookup, candidates, (file) => run.replies(run.session, file));
  if (run.takes.upcoming(lookup.stem) < upcoming) forgetPolls(run);
  if (!found) return undefined;
  const { metadata } = found.stored;
  if (isDue(run, "http", metadata) || isUnfitToScore(run, lookup.label, metadata, tag)) return DUE;
  const atStem = { ...lookup, stem: found.stem };
  return {
    serve: () => playBack(run, atStem, found, client, request, tag, isJustAccepted),
    isProvisional: isProvisional(run, atStem, found.stored, request),
  };
}

function playBack(
  run: Run,
  lookup: ApiLookup,
  { stored, candidate, use }: FoundTake<StoredReply>,
  client: Client,
  request?: RecordedRequest,
  tag?: string,
  isJustAccepted = false,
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
  if (request) run.acceptedReplies.note(metadata.accepted, () => ({ request, response: response() }));
  if (request) run.objects.note(request, response, metadata, stored.recordedAs);
  if (request)
    run.stateOf(dialect)?.note({ request, response, marks: metadata.conversation, take, how: "replayed" });
  const recording =
    request &&
    (() => {
      const sent = response();
      return {
        ...metadata,
        summary: isRewritten ? summarizeHttp(request, sent) : metadata.summary,
        request,
        response: sent,
      };
    });
  run.served({
    outcome,
    label,
    take,
    tag,
    saved: stored.saved,
    recording,
  });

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
