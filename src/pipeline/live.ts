import { messageOf, RespoolError } from "../core/errors.js";
import { isEventStream, type RecordedRequest, type RecordedResponse } from "../core/exchange.js";
import { asString } from "../core/json.js";
import { eventsOf } from "../core/sse.js";
import { foldReply } from "../dialects/fold.js";
import { bodyOf } from "../dialects/responses/routes.js";
import { forwardWithHistory } from "../dialects/responses/state/resend.js";
import { conversationMarks } from "../dialects/responses/state/server-state.js";
import { isTransientStatus, statusOfEvent } from "../dialects/stream-end.js";
import type { Identity } from "../matching/identity.js";
import { JUDGE_TAG } from "../store/entries.js";
import type { HttpRecording } from "../store/format.js";
import { relay } from "./relay.js";
import type { Run } from "./run.js";
import { summarizeHttp } from "./summary.js";
import type { Client, Incoming } from "./transport.js";

export interface Call {
  incoming: Incoming;
  /** As the app sent it. */
  real: RecordedRequest;
  /** As it is written. */
  request: RecordedRequest;
  identity: Identity;
  what: string;
}

/** An error that a stream reports after its 200 counts as the status that it stands for. */
function statusInStream(response: RecordedResponse): number | undefined {
  if (!isEventStream(response)) return undefined;
  return eventsOf(response.body.slice(-3)).map(statusOfEvent).findLast(Boolean);
}

/** Forwards a call and, where the mode and the reply allow, records it. */
export async function goLive(run: Run, call: Call, client: Client): Promise<void> {
  const upstream = new AbortController();
  const work = { done: forwardAndRecord(run, call, client, upstream), abandon: () => upstream.abort() };
  run.work.add(work);
  try {
    await work.done;
  } finally {
    run.work.delete(work);
    upstream.abort();
  }
}

async function forwardAndRecord(
  run: Run,
  call: Call,
  client: Client,
  upstream: AbortController,
): Promise<void> {
  const { incoming, real, request, identity, what } = call;
  const { mode, recordErrors, capture } = run.options;
  const startedAt = Date.now();
  const elapsedMs = (): number => Date.now() - startedAt;
  const reservation = mode === "off" ? undefined : run.takes.reserve(identity.stem, mode === "record");
  const isAnswer = (status: number): boolean =>
    (status < 300 || status >= 400) && (recordErrors || !isTransientStatus(status));
  let first: HttpRecording | undefined;
  let stored = false;
  let outlivesClient = false;
  const onHangUp = (): void => {
    if (!outlivesClient) upstream.abort();
  };
  if (client.gone.aborted) onHangUp();
  client.gone.addEventListener("abort", onHangUp);

  try {
    const { live, resent, unfit } = await forwardWithHistory(run, real, (body) =>
      incoming.forward(upstream.signal, body),
    );
    // A respool further up marks its own misses, which are no answers either.
    const storable = reservation && !unfit && isAnswer(live.status) && live.headers["x-respool"] !== "miss";
    // A background response goes on at the server, and the client will resume it by its id.
    outlivesClient = Boolean(storable) && bodyOf(real).background === true;
    if (reservation && !storable) run.log(`${what} answered ${live.status}; passed on and not recorded.`);

    const onWhole = async (whole: RecordedResponse): Promise<void> => {
      const response = await run.scrubber.response(real, request, whole);
      const recording: HttpRecording = {
        ...run.heading(summarizeHttp(request, response), startedAt, elapsedMs()),
        kind: "http",
        version: identity.version,
        variables: identity.variables,
        aliases: run.rebinding.aliasesIn(() => JSON.stringify(foldReply(response) ?? null)),
        resent,
        judge: incoming.tag === JUDGE_TAG || undefined,
        conversation:
          first?.conversation ??
          conversationMarks(request, response, identity.stem, asString(identity.scope.held)),
        request,
        response,
      };
      if (first) return stored ? reservation?.publish(recording) : undefined;
      const take =
        storable && isAnswer(statusInStream(whole) ?? whole.status) && !incoming.isUnrecordable?.()
          ? reservation.take
          : undefined;
      if (take) {
        reservation?.publish(recording);
        run.state.note(request, () => response, recording, take, resent ? "resent" : "recorded");
        // A mistyped upstream or model would otherwise look broken long after it was mended.
        if (whole.status >= 400)
          run.log(
            `${what} answered ${whole.status}, and that will replay. To ask again, delete ${run.session.shown(take.file)}`,
          );
      } else {
        reservation?.release();
        if (storable) run.log(`${what} ended in an error, or was steered; passed on and not recorded.`);
      }
      [first, stored] = [recording, take !== undefined];
      run.served({
        outcome: stored ? "recorded" : "passed",
        what,
        take,
        tag: incoming.tag,
        recording: () => recording,
      });
    };

    // The client may retry the moment it sees the status, and must find the take free.
    if (!storable) reservation?.release();
    const outcome = storable ? "recorded" : "passed";
    await relay({
      live,
      client,
      path: real.path,
      outcome,
      elapsedMs,
      onWhole: storable || capture ? onWhole : undefined,
    });
    if (first) return;
    if (storable) run.log(`${what} ended without its terminal event; passed on and not recorded.`);
    run.served({ outcome: "passed", what });
  } catch (error) {
    if (error instanceof RespoolError && error.code !== "upstream_unreachable") throw error;
    if (!first) run.served({ outcome: "passed", what });
    if (upstream.signal.aborted) return client.cut();
    if (error instanceof RespoolError) throw error;
    run.log(
      `${what}: the upstream's reply broke off (${messageOf(error)})${stored ? "" : "; nothing was recorded"}.`,
    );
    client.cut();
  } finally {
    client.gone.removeEventListener("abort", onHangUp);
    reservation?.release();
  }
}
