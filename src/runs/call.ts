// What a run needs of a call, and of the transport that brought it.

import type { Dialect } from "../core/dialect.js";
import type { LiveReply, RecordedRequest, ReplyHeaders } from "../core/http/exchange.js";
import type { RequestHeaders } from "../core/http/request.js";
import type { JsonObject } from "../core/json/values.js";
import type { HttpRecording, Recording, ToolRecording } from "../core/recording.js";
import type { ListedDialect } from "../dialects/server-state.js";
import type { UnredactedCall } from "../format-1/candidates.js";
import type { Circumstances } from "../matching/evidence.js";
import type { Candidate, Identity } from "../matching/identity.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Take } from "./takes.js";

/** A reply that is ready without going live. Finding one uses nothing up. */
export interface FoundReply {
  serve(): void | Promise<void>;
  /** It is a stored error, to be served only if the call fails again. */
  isProvisional?: boolean;
  /** It is to be recorded anew, and not served. */
  isDue?: boolean;
}

/** A call as it came, or changed in a way that cannot alter the answer. */
export interface Variant extends UnredactedCall, Pick<Candidate, "isOtherStyle" | "ids"> {
  /** Its key on a machine that knows only these secrets. */
  identityWith(secrets: Secrets): Promise<Identity>;
  /** The same call as release 0.2 may have keyed it, if a newer dialect or provider has taken its route over. */
  formerly?(): Promise<Variant[]>;
}

/** What finds a call's takes. */
export interface Lookup extends Pick<Identity, "stem" | "variables"> {
  kind: Recording["kind"];
  label: string;
  isStateful: boolean;
  /** Names the process or the MCP connection that calls a tool. */
  connection?: string;
  circumstances: Circumstances;
}

/** All that a replay needs to know of its request. */
export interface ApiLookup extends Lookup {
  dialect: ListedDialect;
  leansOnServerState: boolean;
}

/** An API call, over any transport, or a tool's execution. */
export interface Call {
  readonly kind: Recording["kind"];
  /** `POST /v1/responses`, or `tool <name>`. */
  readonly label: string;
  /** Tells apart the callers that share a run. */
  readonly tag?: string;
  readonly userAgent?: string;
  readonly dialect: Dialect;
  readonly identity: Identity;
  readonly lookup: Lookup;
  readonly itself: Variant;
  /** The call itself, and then whatever else may have been recorded for it, best first. */
  variants(): AsyncIterable<Variant>;
  /** Stubs are tried first, and in every mode. Unlike `find`, this uses up what it finds. */
  stubbed?(): Promise<FoundReply | undefined>;
  /** The next take of the call's own key, which most calls have. When there is none, this changes nothing. */
  findNext(): FoundReply | undefined;
  /** A recording under the call's own key or a candidate's, or else a reply that other recordings imply. */
  find(candidates: readonly Candidate[]): FoundReply | undefined;
  /** Further lines for a miss. */
  whyNotFound?(mayBeInOtherStyle: boolean): Promise<string[]>;
  /**
   * Goes live, and passes the reply to the caller. It yields what there is to keep and waits there, so that
   * the caller gets the end of its reply only once that is on disk.
   */
  forward(recorder: RecorderView, abandoned: AbortSignal): AsyncIterable<LiveResult>;
}

type Heading = "respool" | "note" | "session" | "recordedAt" | "durationMs";

/** A recording less what the run fills in. */
export type Content = HttpContent | Omit<ToolRecording, Heading>;
export type HttpContent = Omit<HttpRecording, Heading>;

export interface LiveResult {
  content: Content;
  durationMs: number;
}

/** What a live call may know of its recording, and say about it. */
export interface RecorderView {
  /** Whether the next result will be stored. */
  readonly willStore: boolean;
  /** The take holds a provisional error. A call that stores nothing in its place must leave its caller to that error. */
  readonly replacesError: boolean;
  /** Where a result was stored. */
  readonly stored: Take | undefined;
  /** Gives the take back at once, since the client may retry the moment it sees a failure. A stored error keeps it. */
  skip(reason: string): void;
  /** Counts a call that has ended with no result, unless a stored error is to be served and counted for it. */
  passed(status: number | undefined): void;
}

/** Where a reply goes: whole with `send`, or with `open`, `write` and then `end` or `cut`. */
export interface Client {
  send(status: number, headers: ReplyHeaders, body: Buffer): void;
  open(status: number, headers: ReplyHeaders): void;
  /** Resolves when the client can take more, or has left. */
  write(chunk: Buffer): Promise<void>;
  end(): void;
  /** Breaks the connection, so that the client cannot take what it has for the whole. */
  cut(): void;
  /** Aborts when the client hangs up. */
  readonly gone: AbortSignal;
  /** The same as `gone.aborted`, from a client that makes its signal only on demand. */
  readonly hasLeft?: boolean;
}

export interface Incoming {
  /** Called at most once, and not at all when `fingerprint` is enough. */
  decode(): RecordedRequest | Promise<RecordedRequest>;
  /** Lists the request as older recordings may hold it: as a call to an intercepted host, or under its unknown path. */
  atOtherPlaces?(): Promise<RecordedRequest>[];
  /** As they were sent, by lower-case name. For a WebSocket turn, those of the handshake. */
  headers: RequestHeaders;
  /** The length of the body, in bytes. */
  size?: number;
  /** The path and query as they were sent. */
  target: string;
  /** Equal for two requests only when `decode` gives the same for both, and their deciding headers agree. */
  fingerprint?(): string;
  /** The host that would answer, if it has an address. An import has no such function. */
  host?(): Circumstances["host"];
  /** For an intercepted host, the name under which its writes are kept. Default: its origin. */
  server?: string;
  /** The values that say who is calling, to be kept out of files. */
  credentials: readonly string[];
  tag?: string;
  /** Sends the request upstream as it came, or with `body` in place of its own. */
  forward(signal: AbortSignal, body?: JsonObject): Promise<LiveReply>;
  /** True once something outside the request may have shaped the answer. */
  isUnrecordable?(): boolean;
}
