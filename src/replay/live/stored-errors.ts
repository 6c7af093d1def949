// A stored error is provisional: where the mode allows, the call is asked again, and a success takes its place.

import { isRestCall, type RecordedRequest } from "../../core/http/exchange.js";
import type { Recording } from "../../core/recording.js";
import { holdsError, mayAskAgain } from "../../dialects/errors.js";
import type { ApiLookup } from "../../runs/call.js";
import { responseOf, type StoredReply } from "../../runs/reply-cache.js";
import type { Run } from "../../runs/run.js";
import { fileName } from "../../store/names.js";

/** With `recordErrors` the user has said that errors are the answers to test. */
export const asksErrorsAgain = (run: Run, kind: Recording["kind"]): boolean =>
  run.policyFor(kind).goesLive && !run.options.recordErrors;

const judged = new WeakMap<StoredReply, boolean>();

/** Whether to ask the upstream before serving this reply. Without the request, a reply not yet judged may be an error. */
export function isProvisional(
  run: Run,
  lookup: ApiLookup,
  stored: StoredReply,
  request: RecordedRequest | undefined,
): boolean {
  if (!asksErrorsAgain(run, "http")) return false;
  if (request && !judged.has(stored))
    judged.set(stored, mayAskAgain({ request, response: responseOf(stored) }));
  if (request && [404, 410].includes(stored.status) && sessionWritesTo(run, request)) return false;
  return judged.get(stored) !== false && !(lookup.isStateful && tellsOfEarlierState(run, lookup, stored));
}

/** What a REST host lacked may be just what the session goes on to create, or has deleted. */
function sessionWritesTo({ session }: Run, { upstream, prefix }: RecordedRequest): boolean {
  if (!isRestCall({ upstream, prefix })) return false;
  return session.files().some((file) => {
    const recording = session.readIfSound(file);
    const request = recording?.kind === "http" ? recording.request : undefined;
    return request && request.upstream === upstream && !/^(GET|HEAD|OPTIONS)$/.test(request.method);
  });
}

/**
 * The upstream holds a server object as the recorded run left it, and not as it was at this call. So an error stands when
 * it says that an object of this run lacked something, or when the same call went on to succeed.
 */
function tellsOfEarlierState(run: Run, { stem }: ApiLookup, { status, metadata }: StoredReply): boolean {
  if (status === 404 && metadata.objects?.seen) return true;
  for (let take = run.takes.upcoming(stem) + 1; ; take++) {
    const later = run.session.readIfSound(fileName(stem, take));
    if (!later || !holdsError(later)) return later !== undefined;
  }
}
