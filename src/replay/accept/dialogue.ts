// Two requests have the same dialogue when they have the same digest here.
import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { asString, canonicalJson, type JsonObject, omit } from "../../core/json/values.js";
import { dialogueIn, dialogueInQuery, holdsHistory } from "../../dialects/dialogue.js";
import { dialectOf } from "../../dialects/index.js";
import type { Identity } from "../../matching/identity.js";
import { hashKey } from "../../matching/key-hash.js";
import { REDACTED } from "../../matching/placeholders.js";
import { readRequest, setupOf } from "../../transcript/comparison/setup.js";

/** The parts of a key's scope that are set-up. The route, the version and what the server holds are not. */
const SET_UP_IN_SCOPE = ["upstream", "headers", "propertyOrders"];

/** A variable or a secret as a key holds it. Number 0 marks a text that only looks like a variable. */
export const SLOT = /\{\{(\w+):([1-9]\d*)\}\}|\[redacted(?::(\d+))?\]/g;

export interface Dialogue {
  digest: string;
  /** For each variable, which of its values the dialogue holds, as places in `Identity.variables`, in order of appearance. */
  slots: Map<string, number[]>;
  /** What counts of the whole body, in its dialect's one spelling. */
  body: JsonObject;
}

/** A request with what has been worked out from it. */
export interface Keyed {
  request: RecordedRequest;
  identity: Identity;
  dialogue: Dialogue;
}

/** The set-up as the key holds it, with slots in the places of values. */
export const setUpIn = ({ request, dialogue }: Keyed): JsonObject =>
  setupOf(readRequest({ ...request, body: dialogue.body }));

const placeOf = (number: string | undefined): number => Number(number ?? 1) - 1;

export const slotsIn = (text: string): { name: string; place: number }[] =>
  [...text.matchAll(SLOT)].map(([, name = REDACTED, number, ofSecret]) => ({
    name,
    place: placeOf(number ?? ofSecret),
  }));

export const isModelCall = (request: RecordedRequest): boolean =>
  !request.encoding && holdsHistory(request.body) && readRequest({ ...request, body: {} }).isDialogue;

/** Gives nothing for a call that is no turn of a conversation. */
export function dialogueOf(request: RecordedRequest, { keyed, scope }: Identity): Dialogue | undefined {
  if (!isModelCall(request)) return undefined;
  const { parts, respell } = dialectOf(request).key;
  // A user's `key` may have left no history to read, and then all of the request counts.
  const counted = [keyed, parts(request)].find(holdsHistory) ?? bodyOf(request);
  const body = respell?.(counted) ?? counted;
  const around = { ...omit(scope, SET_UP_IN_SCOPE), query: dialogueInQuery(asString(scope.query)) };

  // The key numbers values across the whole request, so a date in the instructions shifts those in the dialogue.
  const slots = new Map<string, number[]>();
  const text = canonicalJson(dialogueIn(body)).replace(SLOT, (_slot, name = REDACTED, number, ofSecret) => {
    const place = placeOf(number ?? ofSecret);
    const places = slots.get(name) ?? [];
    if (!places.includes(place)) slots.set(name, [...places, place]);
    return `{{${name}:${(slots.get(name) ?? []).indexOf(place) + 1}}}`;
  });
  return { digest: hashKey(around, text), slots, body };
}
