import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { RespoolError } from "../../../core/errors.js";
import { asObject, asString, type JsonObject, parseJson } from "../../../core/json.js";
import type { Run } from "../../../pipeline/run.js";
import type { LiveReply } from "../../../pipeline/transport.js";

/** A socket remembers its last response whatever `store` says, so it matters which way a call came. */
export type Reply = LiveReply & { overSocket?: true };
export type Forward = (body?: JsonObject) => Promise<Reply>;

const LOST_STATE = /^(previous response|response|item|conversation)\b.*\b(not found|without its required)/i;
const LOST_STATE_CODE =
  /^(previous_response_not_found|conversation_not_found|item_not_found|invalid_encrypted_content)$/;

/** Forwards a call. `lost` is the upstream's message when it refuses for state that it lacks. */
export async function attempt(forward: Forward, body?: JsonObject): Promise<{ live: Reply; lost?: string }> {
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

export const reRecord = (run: Run): string =>
  `Re-record session ${JSON.stringify(run.session.name)} from its first turn, in mode record (RESPOOL_MODE=record).`;

export const cannotRebuild = (run: Run, reason: string): RespoolError =>
  new RespoolError(
    "history_lost",
    `${reason} The recordings do not hold enough to rebuild that history. ${reRecord(run)}`,
  );
