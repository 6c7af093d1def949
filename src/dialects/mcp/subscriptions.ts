// A subscription stays open for as long as the client likes. What is recorded of it is the server's first answer: an
// acknowledgement of the notifications that it will send, or an error.

import { asObject, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { ToolResult } from "../../core/recording.js";
import { type Message, metaOf } from "./messages.js";

const SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId";
const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

export const isSubscription = ({ method }: { method?: unknown }): boolean =>
  method === "subscriptions/listen";

export const isAcknowledgement = ({ method }: { method?: unknown }): boolean => method === ACKNOWLEDGED;

/** The id of the request whose subscription a notification belongs to. */
export const subscriptionOf = (message: Message): Json | undefined => metaOf(message)[SUBSCRIPTION_ID];

/** The parameters of a notification, for the subscription with this id. A recording holds them with none. */
export function forSubscription(params: JsonObject, id: Message["id"]): JsonObject {
  const meta = omit(asObject(params._meta) ?? {}, [SUBSCRIPTION_ID]);
  return { ...params, _meta: { ...meta, [SUBSCRIPTION_ID]: id } };
}

/** Release 0.2 recorded no subscriptions, and acknowledged all that the client asked for. */
export const fullAcknowledgement = (params: Json | undefined): ToolResult => ({
  notifications: [{ method: ACKNOWLEDGED, params: { notifications: asObject(params)?.notifications ?? {} } }],
});
