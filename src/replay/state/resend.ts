import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { RespoolError } from "../../protocol/errors.js";
import type { RecordedRequest } from "../../protocol/exchange.js";
import { inputItems, isMessage } from "../../protocol/items.js";
import { asObject, asString, type JsonObject, omit, parseJson } from "../../protocol/json.js";
import {
  bodyOf,
  conversationOf,
  conversationRoute,
  isItemReference,
  takesResponsesInput,
} from "../../protocol/routes.js";
import type { Run } from "../run.js";
import type { LiveReply } from "../transport.js";
import { History } from "./history.js";
import { holdItems, listedItem, listOf } from "./item-shapes.js";
import { editsItems } from "./server-state.js";

type Forward = (body?: JsonObject) => Promise<LiveReply>;

export interface Forwarded {
  live: LiveReply;
  resent?: true;
  /** The reply says that the upstream lacks the history, which is no answer to the request. */
  unfit?: true;
}

const LOST_STATE = /^(previous response|response|item|conversation)\b.*\bnot found/i;
const LOST_STATE_CODE =
  /^(previous_response_not_found|conversation_not_found|item_not_found|invalid_encrypted_content)$/;

/** Reads a refusal to see whether it is about state that the upstream lacks. */
async function attempt(forward: Forward, body?: JsonObject): Promise<{ live: LiveReply; lost?: string }> {
  const live = await forward(body);
  if (live.status !== 400 && live.status !== 404) return { live };
  const bytes = await buffer(Readable.from(live.body));
  const error = asObject(asObject(parseJson(bytes.toString()))?.error) ?? {};
  const message = asString(error.message) ?? "";
  const isLost =
    LOST_STATE.test(message) ||
    LOST_STATE_CODE.test(asString(error.code) ?? "") ||
    (/not found|not exist/i.test(message) &&
      (error.param === "previous_response_id" || error.param === "conversation"));
  return { live: { ...live, body: [bytes] }, lost: isLost ? message : undefined };
}

function cannotRebuild(run: Run, reason: string): RespoolError {
  return new RespoolError(
    "history_lost",
    `${reason} The recordings do not hold enough to rebuild that history. ` +
      `Re-record session ${JSON.stringify(run.session.name)} from its first turn, with --mode record.`,
  );
}

function wholeInput(history: History, request: RecordedRequest): JsonObject[] | undefined {
  const body = bodyOf(request);
  const previous = asString(body.previous_response_id);
  const conversation = conversationOf(request);
  const held = conversation === undefined ? undefined : history.conversation(conversation);
  const earlier = previous ? history.chain(previous, true) : conversation ? held?.items : [];
  if (!earlier) return undefined;
  const items = [
    ...earlier.map(({ item }) => item),
    ...inputItems(body.input).map((item) => history.resolve(item)),
  ];
  return items.some(isItemReference) ? undefined : items;
}

/** The ids of the items that followed a reasoning item would make the upstream ask for it, so they go too. */
const withoutReasoning = (items: JsonObject[]): JsonObject[] =>
  items
    .filter(({ type }) => type !== "reasoning")
    .map((item) =>
      isMessage(item) || /^(function|custom_tool)_call/.test(asString(item.type) ?? "")
        ? omit(item, ["id"])
        : item,
    );

async function resendInlined(
  run: Run,
  request: RecordedRequest,
  forward: Forward,
  reason: string,
): Promise<Forwarded> {
  const items = wholeInput(new History(run), request);
  if (!items) throw cannotRebuild(run, reason);
  // Reasoning travels only in encrypted form, and only within the account that made it.
  const reasoning = items.filter(({ type }) => type === "reasoning");
  const travels = reasoning.every((item) => item.encrypted_content);
  const inputs = reasoning.length === 0 ? [items] : [...(travels ? [items] : []), withoutReasoning(items)];
  for (const input of inputs) {
    const { live, lost } = await attempt(forward, {
      ...omit(bodyOf(request), ["previous_response_id", "conversation"]),
      input,
    });
    if (lost !== undefined) continue;
    run.log(
      `${request.method} ${request.path} was resent with its history inlined from the recordings. ${reason}`,
    );
    return { live, resent: true };
  }
  throw cannotRebuild(run, reason);
}

/** Later turns are resent from the recordings anyway, so an edit needs no more than an answer of the right shape. */
function editWithoutUpstream(run: Run, request: RecordedRequest, reason: string): Forwarded | undefined {
  const { id = "", itemId } = conversationRoute(request.path) ?? {};
  const held = new History(run).conversation(id);
  if (!held) throw cannotRebuild(run, reason);
  if (itemId && !held.items.some((item) => item.id === itemId)) return undefined;
  const added = holdItems(inputItems(bodyOf(request).items), `${id}/${held.items.length}`);
  const reply = itemId
    ? { id, object: "conversation" }
    : listOf(
        added.map((item) => listedItem(item, [])),
        false,
      );
  run.log(
    `${request.method} ${request.path} was applied to the recorded conversation, marked as resent. ${reason}`,
  );
  const body = [Buffer.from(JSON.stringify(reply, null, 2))];
  return { live: { status: 200, headers: { "content-type": "application/json" }, body }, resent: true };
}

/** Why the upstream's history would be the wrong one even if it still has it. */
function distrust(run: Run, request: RecordedRequest): string | undefined {
  if (run.state.conversations.get(conversationOf(request) ?? "")?.diverged) {
    return "Earlier turns were replayed, so the upstream's copy of the conversation may hold other items.";
  }
  const previous = asString(bodyOf(request).previous_response_id);
  if (previous && !run.rebinding.isEmpty && new History(run).predatesTodaysValues(previous)) {
    return "The upstream's copy of the earlier turns holds the recorded values of variables.";
  }
  return undefined;
}

/** Forwards a call. One that carries on from turns that the upstream lacks is resent with those turns inlined. */
export async function forwardWithHistory(
  run: Run,
  request: RecordedRequest,
  forward: Forward,
): Promise<Forwarded> {
  const isEdit = editsItems(request);
  const isTurn = request.method === "POST" && takesResponsesInput(request.path);
  if (run.options.mode === "off" || !(isEdit || isTurn)) return { live: await forward() };
  const mayResend = run.options.mode === "auto" && run.options.resend;

  const doubt = mayResend && isTurn ? distrust(run, request) : undefined;
  if (doubt) return resendInlined(run, request, forward, doubt);
  const { live, lost } = await attempt(forward);
  if (lost === undefined) return { live };
  // What this run deleted is meant to be gone.
  const named = conversationOf(request) ?? asString(bodyOf(request).previous_response_id) ?? "";
  if (!mayResend || run.state.deleted.has(named)) {
    run.log(
      `The upstream lacks this call's history. Re-record session ${JSON.stringify(run.session.name)} from its first turn.`,
    );
    return { live, unfit: true };
  }
  const reason = `The upstream said: ${lost}`;
  return isTurn
    ? resendInlined(run, request, forward, reason)
    : (editWithoutUpstream(run, request, reason) ?? { live });
}
