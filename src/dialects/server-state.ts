// The seam for a protocol whose server remembers things between calls.
import type { Dialect, RepeatedRequest } from "../core/dialect.js";
import type { Exchange, LiveReply, RecordedRequest, RecordedResponse } from "../core/http/exchange.js";
import type { JsonObject } from "../core/json/values.js";
import type { HttpRecording } from "../core/recording.js";
import type { TurnReading } from "../core/turn.js";
import type { Identity } from "../matching/identity.js";
import type { WireRewriter } from "../matching/rewrite.js";
import type { Catalog } from "../store/catalog/catalog.js";
import type { SessionStore } from "../store/store.js";

export interface ListedDialect extends Dialect {
  openState?(run: RunView): ServerState;
}

/** What server state may know of its run. */
export interface RunView {
  readonly session: SessionStore;
  readonly catalog: Catalog;
  /** The upstream may be asked. */
  readonly goesLive: boolean;
  /** The replayed turns stand for turns of today's set-up, which the upstream has never seen. */
  readonly isFork?: boolean;
  /** Replays or stubs mix with live calls, so the upstream may lack a history that the app believes in. */
  readonly mixesReplays: boolean;
  /** A call may then be sent again with that history in it. */
  readonly mayResend: boolean;
  usedFiles(): string[];
  /** Counts a file of the session as used, although it was not replayed. */
  consult(file: string): void;
  /** What puts today's values of variables into a recording. Nothing when it can stay as it is. */
  todaysValues(recording: HttpRecording): WireRewriter | undefined;
  hasNewValues(): boolean;
  log(line: string): void;
}

export interface Forwarded {
  live: LiveReply;
  /** The upstream got the request with its history inlined. */
  resent?: true;
  /** The upstream lacks the history or has another, so its reply is no answer to the request. */
  skipRecording?: true;
}

/** Sends the request upstream as it came, or with another body. */
export type Forward = (body?: JsonObject) => Promise<LiveReply>;

export interface UsedRecording {
  request: RecordedRequest;
  response(): RecordedResponse;
  marks: HttpRecording["conversation"];
  /** Its name can still change. */
  take: { readonly file: string };
  how: "recorded" | "replayed" | "resent";
}

/** What the provider's server would hold by now, had this run been live. A dialect has the members that it needs. */
export interface ServerState {
  /** The part of the key that stands for what the server holds, where the answer depends on that. */
  historyDigest?(request: RecordedRequest): string | undefined;
  /** What a new recording keeps, so that its replay changes the state in the same way. */
  marksFor?(exchange: Exchange, identity: Identity): HttpRecording["conversation"];
  note(used: UsedRecording): void;
  /** A stub has no file, and yet later calls may carry on from it. */
  noteStubbed?(recording: HttpRecording): void;
  /** The id that a request names, paired with each that was made in the same way, while neither has been used. */
  twinsOf?(request: RecordedRequest): [id: string, twin: string][];
  /** The app is being run again against the same run. */
  startOver?(): void;
  /** Answers a read that was never recorded from what other recordings show, where they show enough. */
  derive?(request: RecordedRequest, isRepeat: boolean): RecordedResponse | undefined;
  /** A line for a miss, on why that did not work. */
  whyNotDerived?(request: RecordedRequest): string | undefined;
  forward?(request: RecordedRequest, forward: Forward): Promise<Forwarded>;
  /**
   * For `accept`: the request with the items that it only refers to written out, as far as recordings hold them. Nothing
   * when it refers to none. `values` says whose values of variables the request has. No file counts as used for this.
   */
  withItems?(request: RecordedRequest, values: "today" | "recorded"): RecordedRequest | undefined;
  /** For `compare`: the exchange as a later poll showed it, where it was left unfinished. */
  finalReading?(recording: HttpRecording): TurnReading | undefined;
  /** For `compare`: what puts the request's history into it. Nothing when it must not be sent without. */
  withHistory?(
    recording: HttpRecording,
  ): ((model: string | undefined) => RepeatedRequest | undefined) | undefined;
}
