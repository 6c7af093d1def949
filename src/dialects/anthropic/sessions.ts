// The event stream of a managed agent's session stands open, and its client hangs up when the agent has come to rest.
import type { RecordedRequest } from "../../core/http/exchange.js";
import { eventsOf, frameEvent } from "../../core/http/sse.js";
import { asString, type JsonObject } from "../../core/json/values.js";

const AT_REST = /^session\.((thread_)?status_(idle|terminated)|deleted)$/;
const AT_WORK = /^(agent\.|session\.(thread_)?status_(running|rescheduled)$)/;

const typeOf = (event: JsonObject | undefined): string => asString(event?.type) ?? "";

export const comesToRest = (frame: string): boolean =>
  /idle|terminated|deleted/.test(frame) && AT_REST.test(typeOf(frameEvent(frame)));

/** A session that has only ever been idle has answered nothing, and one thread at rest does not end a whole session. */
export function sessionIsAtRest(frames: string[], request: RecordedRequest | undefined): boolean {
  const isOfSession = request?.path.endsWith("/events/stream");
  const types = eventsOf(frames)
    .map(typeOf)
    .filter((type) => !(isOfSession && type.startsWith("session.thread_")));
  const lastWork = types.findLastIndex((type) => AT_WORK.test(type));
  return types
    .slice(lastWork + 1)
    .some((type) => AT_REST.test(type) && (lastWork >= 0 || !type.endsWith("idle")));
}

export const sessionStreamFor = ({ method, path }: RecordedRequest): string | undefined =>
  method === "POST" && /\/v1\/sessions\/[^/]+\/events$/.test(path) ? `${path}/stream` : undefined;
