// Replies that respool writes itself: stubs, and a recording in another call style.

import { RespoolError } from "./errors.js";
import type { RecordedRequest, RecordedResponse } from "./http/exchange.js";
import { parseText } from "./json/text.js";
import { isObject, type Json, type JsonObject, parseJson } from "./json/values.js";
import type { Usage } from "./turn.js";

/** A model's reply in terms that every provider shares. */
export interface Draft {
  reasoning?: string;
  text?: string;
  refusal?: string;
  /** An `input` that is a string is sent as it is, so it may be broken JSON. */
  toolCalls: { name: string; input: Json }[];
  truncated?: boolean;
  usage: Usage;
  /** Every id in the reply is derived from this. */
  seed: string;
}

/** The part of a dialect that writes replies. `Dialect.reader.fold` is the way back. */
export interface ReplyWriter {
  /** Whether the request asks a model for a turn. */
  accepts(request: RecordedRequest): boolean;
  /** Builds the reply that a plain call would get. It throws for a draft that the provider cannot express. */
  compose(draft: Draft, request: RecordedRequest): JsonObject;
  /** Turns a reply from `compose` into a response, plain or streamed as the request asks. */
  writeReply(reply: JsonObject, request: RecordedRequest): RecordedResponse;
  /**
   * Lists the request in each call style, plain first. The list is empty when one style's reply lacks what another
   * needs.
   */
  styles(request: RecordedRequest): RecordedRequest[];
}

/** The time in every stub, in seconds since 1970. It is fixed, so that a stub is the same on every run. */
export const STUB_TIME = 1_767_225_600;

export const stubId = (prefix: string, { seed }: Draft, index = 0): string => `${prefix}stub${seed}${index}`;

export const isStubId = (id: Json | undefined): boolean =>
  typeof id === "string" && /^[a-z]+_stub[0-9a-f]+$/.test(id);

export const cannotExpress = (api: string, what: string): RespoolError =>
  new RespoolError("bad_stub", `${api} cannot express this stub: ${what}.`);

export const argumentsText = (input: Json): string =>
  typeof input === "string" ? input : JSON.stringify(input);

/** Reads a tool call's arguments from their text. Broken JSON, as when the token limit cut it short, stays text. */
export const parsedArguments = (text = ""): Json => parseText(text || "{}") ?? text;

/** Returns a draft's calls with their ids, for a provider that sends their arguments as an object. */
export const parsedCalls = (draft: Draft, idPrefix: string, api: string): JsonObject[] =>
  draft.toolCalls.map(({ name, input: given }, index) => {
    const input = typeof given === "string" ? parseJson(given) : given;
    if (isObject(input)) return { id: stubId(idPrefix, draft, index), name, input };
    throw cannotExpress(api, `a tool's input is always an object there. Give ${JSON.stringify(name)} one`);
  });

/** Says why the model stopped, for a provider that has no other way to tell a refusal. */
export function stopOf(draft: Draft, api: string): "refusal" | "truncated" | undefined {
  if (draft.refusal === undefined) return draft.truncated ? "truncated" : undefined;
  if (!draft.truncated) return "refusal";
  throw cannotExpress(api, "a reply has one reason to stop there. Leave out refusal or truncated");
}

/** Splits a text into the deltas of a stream, of about a word each. */
export const piecesOf = (text: Json | undefined): string[] =>
  (typeof text === "string" && text.match(/\s*\S{1,32}|\s+/gu)) || [];

export const streamResponse = (frames: string[]): RecordedResponse => ({
  status: 200,
  headers: { "content-type": "text/event-stream; charset=utf-8" },
  body: frames,
});
