import type { RecordedRequest } from "../../../core/exchange.js";
import type { Run } from "../../../pipeline/run.js";
import type { LiveReply } from "../../../pipeline/transport.js";
import { conversationOf, conversationRoute, responseRoute, takesResponsesInput } from "../routes.js";
import { Archive } from "./archive.js";
import { storedConversation } from "./conversations.js";
import { inlinedBodies } from "./inline.js";
import { localEdit } from "./local-edit.js";
import { attempt, cannotRebuild, type Forward, reRecord } from "./lost-state.js";
import { storedResponse, wasNeverStored } from "./responses.js";
import { distrust, isAppsOwnFault } from "./trust.js";

export interface Forwarded {
  live: LiveReply;
  resent?: true;
  /** The upstream lacks the history or has another, so its reply is no answer to the request. */
  unfit?: true;
}

function unfit(run: Run, live: LiveReply, reason: string): Forwarded {
  run.log(`${reason} ${reRecord(run)}`);
  return { live, unfit: true };
}

async function resendInlined(
  archive: Archive,
  request: RecordedRequest,
  forward: Forward,
  reason: string,
): Promise<Forwarded> {
  for (const body of inlinedBodies(archive, request)) {
    const { live, lost } = await attempt(forward, body);
    if (lost !== undefined) continue;
    archive.run.log(
      `${request.method} ${request.path} was resent with its history inlined from the recordings. ${reason}`,
    );
    return { live, resent: true };
  }
  throw cannotRebuild(archive.run, reason);
}

async function forwardTurn(archive: Archive, request: RecordedRequest, forward: Forward): Promise<Forwarded> {
  const { run } = archive;
  const isAuto = run.options.mode === "auto";
  const mayResend = isAuto && run.options.resend;
  const doubt = isAuto ? distrust(archive, request) : undefined;
  if (doubt && mayResend) return resendInlined(archive, request, forward, doubt.reason);
  const { live, lost } = await attempt(forward);
  if (lost === undefined) return doubt?.isCertain() ? unfit(run, live, doubt.reason) : { live };
  const reason = `The upstream said: ${lost}`;
  if (isAppsOwnFault(archive, request, live.overSocket === true)) {
    run.log(`${reason} The app would be told so without respool too, so the call is not resent.`);
    return { live, unfit: true };
  }
  return mayResend ? resendInlined(archive, request, forward, reason) : unfit(run, live, reason);
}

/** Whether the response or conversation in the path would still be there, had this run been live. */
function shouldExist(archive: Archive, { path }: RecordedRequest): boolean {
  const route = responseRoute(path);
  if (!route) return storedConversation(archive, conversationRoute(path)?.id ?? "")?.deleted === false;
  const stored = storedResponse(archive, route.id);
  return stored?.deleted === false && !wasNeverStored(stored.creation ?? stored.latest);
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
  const isExpected = run.options.mode === "auto" && shouldExist(archive, request);
  const reply = isExpected && run.options.resend ? localEdit(archive, request) : undefined;
  if (reply) {
    run.log(`${request.method} ${request.path} was applied to the recordings, marked as resent. ${reason}`);
    const body = [Buffer.from(JSON.stringify(reply, null, 2))];
    return { live: { status: 200, headers: { "content-type": "application/json" }, body }, resent: true };
  }
  const { items, itemId } = conversationRoute(request.path) ?? {};
  if (items && request.method === "POST") {
    const isGone = run.state.deleted.has(conversationOf(request) ?? "");
    if (run.options.mode === "auto" && run.options.resend && !isGone) throw cannotRebuild(run, reason);
    return unfit(run, live, reason);
  }
  // An item that is not there, like an id that no recording knows, is what a live run would be told too.
  return isExpected && !(itemId && /^item/i.test(lost)) ? unfit(run, live, reason) : { live };
}

/** Forwards a call. One that carries on from turns that the upstream lacks is resent with those turns inlined. */
export async function forwardWithHistory(
  run: Run,
  request: RecordedRequest,
  forward: Forward,
): Promise<Forwarded> {
  const { method, path, upstream } = request;
  if (run.options.mode !== "off") {
    const archive = new Archive(run, upstream);
    if (method === "POST" && takesResponsesInput(path)) return forwardTurn(archive, request, forward);
    if (responseRoute(path) || conversationRoute(path)) return forwardAccess(archive, request, forward);
  }
  return { live: await forward() };
}
