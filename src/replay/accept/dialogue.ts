// Two requests have the same dialogue when they have the same digest here.
import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { asString, canonicalJson, type JsonObject, omit } from "../../core/json/values.js";
import type { HttpRecording } from "../../core/recording.js";
import { dialogueIn, dialogueInQuery, holdsHistory } from "../../dialects/dialogue.js";
import { dialectOf } from "../../dialects/index.js";
import { type Identity, identifyRequest } from "../../matching/identity.js";
import { hashKey } from "../../matching/key-hash.js";
import { REDACTED } from "../../matching/placeholders.js";
import type { Run } from "../../runs/run.js";
import { readRequest, setupOf } from "../../transcript/comparison/setup.js";

/** The parts of a key's scope that are set-up. The route, the version and what the server holds are not. */
const SET_UP_IN_SCOPE = ["upstream", "headers", "propertyOrders"];

/** A variable or a secret as a key holds it. Number 0 marks a text that only looks like a variable. */
export const SLOT = /\{\{(\w+):([1-9]\d*)\}\}|\[redacted(?::(\d+))?\]/g;

export interface Dialogue {
  digest: string;
  /** For each variable, which of its values the dialogue holds, as places in `Identity.variables`, in order of appearance. It is -1 for one that only a referenced item holds. */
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
  !request.encoding &&
  holdsHistory(request.body, dialectOf(request).dialogue) &&
  readRequest({ ...request, body: {} }).isDialogue;

function countedBody(request: RecordedRequest, { keyed }: Identity): JsonObject {
  const { key, dialogue } = dialectOf(request);
  const { parts, respell } = key;
  // A user's `key` may have left no history to read, and then all of the request counts.
  const counted = [keyed, parts(request)].find((body) => holdsHistory(body, dialogue)) ?? bodyOf(request);
  return respell?.(counted, request.path) ?? counted;
}

/** Before a fork, any model's answer will do. Some APIs name the model in the path, and Azure names its deployment there. */
function withoutModel(scope: JsonObject, request: RecordedRequest): JsonObject {
  const { model = "" } = readRequest(request).turn;
  const path = [model, encodeURIComponent(model)].reduce(
    (rest, name) => rest.replace(`/${name}/`, "//").replace(`/${name}:`, "/:"),
    String(scope.path),
  );
  return { ...omit(scope, ["prefix"]), path };
}

/** What counts of a request, also with the items that it only refers to, since the model reads the same either way. */
export async function spelledOut(
  run: Run,
  request: RecordedRequest,
  identity: Identity,
  stored?: HttpRecording,
): Promise<{ body: JsonObject; counted: JsonObject; identity: Identity }> {
  const body = countedBody(request, identity);
  const dialect = dialectOf(request);
  const whole = run.stateOf(dialect)?.withItems?.(request, stored ? "recorded" : "today");
  if (!whole) return { body, counted: body, identity };
  const rules = stored ? { presets: [], ...run.rules } : run.rules;
  const announced = stored ? undefined : run.announced;
  const ofWhole = await identifyRequest(whole, dialect, rules, { stored, announced });
  return { body, counted: countedBody(whole, ofWhole), identity: ofWhole };
}

/** The key numbers values across the whole request, so a date in the instructions shifts those in the dialogue. This numbers them anew. */
export class Slots {
  readonly #met = new Map<string, number[]>();

  renumbered(text: string): string {
    return text.replace(SLOT, (_slot, name = REDACTED, number, ofSecret) => {
      const place = placeOf(number ?? ofSecret);
      const places = this.#met.get(name) ?? [];
      if (!places.includes(place)) this.#met.set(name, [...places, place]);
      return `{{${name}:${(this.#met.get(name) ?? []).indexOf(place) + 1}}}`;
    });
  }

  /** `spelled` is the identity that the texts came from. */
  placesIn(identity: Identity, spelled: Identity): Dialogue["slots"] {
    const inIdentity = (name: string, place: number): number =>
      identity.variables?.[name]?.indexOf(spelled.variables?.[name]?.[place] ?? "") ?? -1;
    return new Map([...this.#met].map(([name, places]) => [name, places.map((at) => inIdentity(name, at))]));
  }
}

/** Gives nothing for a call that is no turn of a conversation. `stored` is the recording that holds the request, if one does. */
export async function dialogueOf(
  run: Run,
  request: RecordedRequest,
  identity: Identity,
  stored?: HttpRecording,
): Promise<Dialogue | undefined> {
  if (!isModelCall(request)) return undefined;
  const { scope } = identity;
  const around = { ...omit(scope, SET_UP_IN_SCOPE), query: dialogueInQuery(asString(scope.query)) };
  const { body, counted, identity: spelled } = await spelledOut(run, request, identity, stored);
  const said = dialogueIn(run.fork ? omit(counted, ["model"]) : counted, dialectOf(request).dialogue);
  const slots = new Slots();
  const text = slots.renumbered(canonicalJson(said));
  return {
    digest: hashKey(run.fork ? withoutModel(around, request) : around, text),
    slots: slots.placesIn(identity, spelled),
    body,
  };
}
