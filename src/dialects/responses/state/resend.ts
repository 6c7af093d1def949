import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { RespoolError } from "../../../core/errors.js";
import { type LiveReply, type RecordedRequest, routeLabel } from "../../../core/http/exchange.js";
import { asObject, asString, type JsonObject, parseJson } from "../../../core/json/values.js";
import type { Forward, Forwarded, RunView } from "../../server-state.js";
import { conversationOf, conversationRoute, responseRoute, takesResponsesInput } from "../routes.js";
import type { Archive } from "./archive.js";
import { localEdit } from "./derive.js";
import { storedConversation, storedResponse } from "./history.js";
import { bodiesToResend } from "./inline.js";
import { checkUpstreamHistory, isAppsOwnMistake } from "./upstream-history.js";

const LOST_STATE = /^(previous response|response|item|conversation)\b.*\b(not found|without its required)/i;
const LOST_STATE_CODE =
  /^(previous_response_not_found|conversation_not_found|item_not_found|invalid_encrypted_content)$/;

/** Forwards a call. `lost` is the upstream's message when it refuses for state that it lacks. */
async function attempt(forward: Forward, body?: JsonObject): Promise<{ live: LiveReply; lost?: string }> {
  const live = await forward(body);
  if (live.status !== 400 && live.status !== 404) return { live };
  const bytes = await buffer(Readable.from(live.body));
  const document = asObject(parseJson(bytes.toString())) ?? {};
  const error = asObject(document.error) ?? document;
  const message = asString(error.message) ?? "";
  // An item that came without its partner is the app's own mistake, unless we chose the items.
  const isLost =
    (LOST_STATE.test(message) && (body !== undefined || /not found/i.test(message))) ||
    LOST_STATE_CODE.test(asString(error.code) ?? "") ||
    (/not found|not exist/i.test(message) &&
      (error.param === "previous_response_id" || error.param === "conversation"));
  return { live: { ...live, body: [bytes] }, lost: isLost ? message : undefined };
}

const reRecord = (run: RunView): string =>
  `Re-record session ${JSON.stringify(run.session.name)} from its first turn, in mode record (RESPOOL_MODE=record).`;

const cannotRebuild = (run: RunView, reason: string): RespoolError =>
  new RespoolError(
    "history_lost",
    `${reason} The recordings do not hold enough to rebuild that history. ${reRecord(run)}`,
  );

function passOnUnrecorded(run: RunView, live: LiveReply, reason: string): Forwarded {
  run.log(`${reason} ${reRecord(run)}`);
  return { live, skipRecording: true };
}

async function resendInlined(
  archive: Archive,
  request: RecordedRequest,
  forward: Forward,
  reason: string,
): Promise<Forwarded> {
  for (const body of bodiesToResend(archive, request)) {
    const { live, lost } = await attempt(forward, body);
    if (lost !== undefined) continue;
    archive.run.log(
      `${routeLabel(request)} was resent with its history inlined from the recordings. ${reason}`,
    );
    return { live, resent: true };
  }
  throw cannotRebuild(archive.run, reason);
}

async function forwardTurn(archive: Archive, request: RecordedRequest, forward: Forward): Promise<Forwarded> {
  const { run } = archive;
  const { mayResend } = run;
  const mismatch = run.mixesReplays ? checkUpstreamHistory(archive, request) : undefined;
  if (mismatch && mayResend) return resendInlined(archive, request, forward, mismatch.reason);
  const { live, lost } = await attempt(forward);
  if (lost === undefined)
    return mismatch?.isCertain() ? passOnUnrecorded(run, live, mismatch.reason) : { live };
  const reason = `The upstream said: ${lost}`;
  if (isAppsOwnMistake(archive, request, live.overSocket === true)) {
    run.log(`${reason} The app would be told so without respool too, so the call is not resent.`);
    return { live, skipRecording: true };
  }
  return mayResend ? resendInlined(archive, request, forward, reason) : passOnUnrecorded(run, live, reason);
}

/** Whether the response or conversation in the path would still be there, had this run been live. */
function shouldExist(archive: Archive, { path }: RecordedRequest): boolean {
  const route = responseRoute(path);
  if (!route) return storedConversation(archive, conversationRoute(path)?.id ?? "")?.deleted === false;
  return storedResponse(archive, route.id)?.isGone === false;
}

/** A call on a response or a conversation: a read, an edit, a cancellation. */
async function forwardAccess(
  archive: Archive,
  request: RecordedRequest,
  forward: Forward,
): Promise<Forwarded> {
  const { run } = archive;
  const { live, lost } = await attempt(forward);
  if (lost === undefined) return { live };
  const reason = `The upstream said: ${lost}`;
  const isExpected = run.mixesReplays && shouldExist(archive, request);
  const reply = isExpected && run.mayResend ? localEdit(archive, request) : undefined;
  if (reply) {
    run.log(`${routeLabel(request)} was applied to the recordings, marked as resent. ${reason}`);
    const body = [Buffer.from(JSON.stringify(reply, null, 2))];
    return { live: { status: 200, headers: { "content-type": "application/json" }, body }, resent: true };
  }
  const { items, itemId } = conversationRoute(request.path) ?? {};
  if (items && request.method === "POST") {
    const isGone = archive.ledger.deleted.has(conversationOf(request) ?? "");
    if (run.mayResend && !isGone) throw cannotRebuild(run, reason);
    return passOnUnrecorded(run, live, reason);
  }
  // An item that is not there, like an id that no recording knows, is what a live run would be told too.
  return isExpected && !(itemId && /^item/i.test(lost)) ? passOnUnrecorded(run, live, reason) : { live };
}

/** Forwards a call. One that carries on from turns that the upstream lacks is resent with those turns inlined. */
export async function forwardWithHistory(
  archive: Archive,
  request: RecordedRequest,
  forward: Forward,
): Promise<Forwarded> {
  const { method, path } = request;
  if (method === "POST" && takesResponsesInput(path)) return forwardTurn(archive, request, forward);
  if (responseRoute(path) || conversationRoute(path)) return forwardAccess(archive, request, forward);
  return { live: await forward() };
}
