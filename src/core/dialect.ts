import type { Exchange, LiveReply, RecordedRequest, RecordedResponse } from "./http/exchange.js";
import type { Path } from "./json/paths.js";
import type { Json, JsonObject } from "./json/values.js";
import type { HttpEntry } from "./recording.js";
import type { ReplyWriter } from "./reply-writer.js";
import type { SessionSteps, TurnReading } from "./turn.js";

/** The kinds of reply. Only an answer is worth keeping, because the others describe the moment. */
export type ReplyOutcome = "answer" | "transient" | "cut";

/** All that respool knows of one wire protocol. No folder but `dialects/` names a route, an event type or a body field. */
export interface Dialect {
  readonly name: string;
  claims(route: Route): boolean;
  readonly key: KeyRules;
  readonly effects: Effects;
  readonly credentials: CredentialPlaces;
  readonly text: TextPlaces;
  readonly replies: ReplyRules;
  readonly reader: Reader;
  readonly dialogue?: DialogueFields;
  /** Writes replies for stubs and for `ignore: ["stream"]`. */
  readonly writer?: ReplyWriter;
  readonly framing?: Framing;
}

/**
 * For a protocol whose streams are binary. They become SSE as they come in, and binary again as they go out to the
 * client, so all that lies between knows only text.
 */
export interface Framing {
  /** The content type of a stream on the wire. */
  readonly wireType: string;
  /** The content type that it has as text. */
  readonly storedType: string;
  /** It yields whole frames, and throws on a damaged one. */
  toText(body: LiveReply["body"]): AsyncIterable<Buffer>;
  /** Gives back the exact bytes of whole frames. */
  toWire(text: Buffer): Buffer;
}

/** What counts of a request when its key is worked out. */
export interface KeyRules {
  /** Returns the body without the parts that cannot change the answer. Only the key uses this. */
  parts(request: RecordedRequest): Json | undefined;
  /** Returns the path without what names the caller's account or region, so that another one replays. */
  path?(path: string): string;
  /** Removes from the result of `parts` the labels that a coding agent adds. `preset` names the agent. */
  withoutAgentLabels?(counted: Json, preset: string): Json;
  /**
   * Gives one spelling to bodies that mean the same to the API. It runs last, so the user's rules see the app's own
   * spelling.
   */
  respell?(keyed: JsonObject, path: string): JsonObject;
  /** Headers that switch features on, in lower case. Each is a list whose order does not count. `Range` counts anyway. */
  readonly featureHeaders?: readonly string[];
  /** The feature header that every client sends, so that a cassette without it has lost its headers. */
  readonly requiredHeader?: string;
  /** An entry of a feature header that changes no answer, such as one that picks the transport. */
  readonly transportFeature?: RegExp;
  /**
   * Returns the part of a header that counts, if any does. It is for a protocol in which any header may decide the
   * answer.
   */
  countedHeader?(name: string, value: string): string | undefined;
  /** Picks the words for a recording's file name from the parts that count in its key. */
  question(keyed: Json | undefined): string;
  asksForStream(body: Json | undefined): boolean;
  /** Whether a path in a miss, such as `input[2].output`, is a tool's result. */
  isToolResult(path: string, keyed: Json | undefined): boolean;
}

/** The fields by which the mode `accept` tells a request's dialogue from its set-up, beside those of OpenAI's APIs. */
export interface DialogueFields {
  readonly history?: readonly string[];
  readonly instructions?: readonly string[];
  /** The parameters that are texts, lists or objects. A number or a flag can hold no dialogue, so it needs no entry. */
  readonly parameters?: readonly string[];
  /** Returns the settings that decide what kind of reply comes back, with their defaults filled in. */
  replyShape?(body: JsonObject): Json;
  /** Returns what a turn's `params` demand of the answer, where its `Setup` has no place for that. */
  demands?(params: JsonObject): { format?: Json; mayCall?: string[] };
}

/** What a call does at the server, or draws from it, beyond getting its own reply. */
export interface Effects {
  /** Whether a second, identical call is expected to do or see something new. */
  isStateful(request: RecordedRequest): boolean;
  /** What a stateful call does, where its method and the shape of its path do not tell. */
  objectUse?(request: RecordedRequest): ObjectUse | undefined;
  /** Whether the answer draws on earlier traffic that the request does not repeat. */
  leansOnServerState?(request: RecordedRequest): boolean;
  /** Returns the path of the long-lived stream that brings a call's answer, when the call's own reply holds none. */
  answeredOn?(request: RecordedRequest): string | undefined;
  /** Whether a call that fails may have had side effects, so that its stored error must not be asked again. */
  mayActOnFailure?(request: RecordedRequest): boolean;
  /** Whether the server goes on with the reply after its client has left. */
  outlivesClient?(request: RecordedRequest): boolean;
  /** Whether an SDK makes the call of its own accord, to an address of its own. */
  isTelemetry?(route: Route): boolean;
}

/** Where the protocol carries credentials. */
export interface CredentialPlaces {
  /** Fields of a request's body. A path that ends in `*` names headers, which are judged one by one. */
  readonly inRequest: readonly Path[];
  /** Fields of a reply, or of one of its events. */
  readonly inReply?: readonly Path[];
  /** Query parameters that carry the API key, though their names do not say so. */
  readonly inQuery?: readonly string[];
  /** The data has no fixed shape, so a credential may stand at any depth, and is known by the name beside it. */
  readonly areNamed?: true;
}

/** Where the traffic holds text, which redaction and variables search and replace. */
export interface TextPlaces {
  readonly fields: Fields;
  /** The pieces of text in one event of a stream, so that a search sees whole texts. */
  deltas(event: JsonObject): Delta[];
  /** Decodes the text that a request holds in an encoding, such as base64. The request is searched and stored that way. */
  opened?(request: RecordedRequest): RecordedRequest;
  /** Whether a frame carries a piece of audio or the like, which must not be searched. */
  isMediaFrame?(frame: string): boolean;
  /** Drops whatever else gives away a text that was redacted, such as its tokens one by one. */
  afterRedaction?(response: RecordedResponse): RecordedResponse;
}

/** When a live reply is whole, and what is stored of it. */
export interface ReplyRules {
  /**
   * The reply headers to store, with `*` for any text. All others are dropped, so no account name or cookie is
   * stored.
   */
  readonly keptHeaders: readonly string[];
  /** A redirect is the API's own answer, and no sign of a wrong base URL. */
  readonly recordsRedirects?: true;
  /** A 409 may tell of what exists, and not only of a clash with another call. */
  readonly recordsConflicts?: true;
  /** Whether a client may take this frame for the end of the reply, and hang up. */
  endsStream(frame: string): boolean;
  /** Judges the whole reply. The request, where it is known, tells what a whole one holds. */
  outcome(response: RecordedResponse, request?: RecordedRequest): ReplyOutcome;
  /** Whether a reply that states no error is the provider's way to turn a call down. */
  isRefusal?(exchange: Exchange): boolean;
  /** Builds an error in the provider's shape. Without a `code`, it is the provider's own error for that status. */
  errorBody(message: string, status: number, code?: string): JsonObject;
}

/** What an exchange means. Summaries, transcripts, rows and `compare` all read exchanges through this. */
export interface Reader {
  /** Folds a streamed reply into the object that a plain call would have got. */
  fold(response: RecordedResponse): JsonObject | undefined;
  /** It is for a protocol in which an app may send back only some parts of a reply. See `repeatablePartsOf`. */
  repeatableParts?(response: RecordedResponse): Json[];
  /** Names an event's kind and picks its most telling text, for a person who looks at a stream. */
  describeEvent(event: JsonObject): { type?: string; gist?: string };
  readTurn(exchange: Exchange): TurnReading;
  /** Reads the steps of a session's exchanges together, for a protocol in which one exchange does not tell all. */
  readSteps?(entries: HttpEntry[]): SessionSteps;
  links?(exchange: Exchange): Links;
  /** Prepares a JSON request for `compare` to send again. It returns nothing for a call that generates no text. */
  askAgain?(request: RecordedRequest, model: string | undefined): RepeatedRequest | undefined;
}

/** The parts of a reply that an app may send back, one value for each way that it may have read them. */
export const repeatablePartsOf = (response: RecordedResponse, { reader }: Dialect): Json[] =>
  reader.repeatableParts?.(response) ?? [reader.fold(response) ?? response.body.join("")];

export type Route = Pick<RecordedRequest, "method" | "path" | "upstream" | "prefix">;
/**
 * What a call does to the server objects in its path. It `adds` when such changes may come in any order, `edits` when
 * their order counts, and `asks` when its reply also depends on what they hold.
 */
export type ObjectUse = "reads" | "adds" | "edits" | "asks";

/** What the fields of a body hold, by name. It tells a search and replace where to keep out. */
export interface Fields {
  /** The protocol's own words, such as an item's type. */
  structure: ReadonlySet<string>;
  /** The `structure` fields and the server's ids. No variable is looked for in them. */
  fixed: ReadonlySet<string>;
  /** Ciphertext and signatures, which hold every short pattern by chance and are ruined by one changed byte. */
  opaque: ReadonlySet<string>;
  /** Base64 media. */
  media: ReadonlySet<string>;
  /** Fields that hold media in the protocol's messages, but may hold anything in a tool's data. */
  mediaOrData: ReadonlySet<string>;
  /** What people and models wrote, which a search looks through. */
  prose: RegExp;
  toolArguments: ReadonlySet<string>;
  toolResults: ReadonlySet<string>;
  /** The keys of objects are the user's data too. */
  keysAreData?: true;
}

/** One piece of a streamed text: `holder[field]`. The pieces of one text share a channel. */
export interface Delta {
  channel: string;
  holder: JsonObject;
  field: string;
}

/** How an exchange is tied to others by the ids that the server gave out. */
export interface Links {
  /** The ids that the exchange made, read or changed. */
  ids: string[];
  /** The ids that its request carries on from. */
  buildsOn: string[];
  /** The reply that it left unfinished, for a later call to fetch. */
  began?: string;
  /** The reply of another call that it fetched. */
  read?: string;
}

/** A recorded request, changed so that it stands alone and leaves nothing behind at the upstream. */
export interface RepeatedRequest {
  request: RecordedRequest;
  /** Notes on how the request differs from what the app sent, where that may show in the answer. */
  notes?: string[];
  /** Whether the request lets the model use things that outlast the call. */
  usesRemoteTools?: boolean;
  /** Returns what to send instead, if the upstream refuses the request for something that can be left out. */
  afterRefusal?(refusal: RecordedResponse): RepeatedRequest | undefined;
}
