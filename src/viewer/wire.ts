// What the server sends to the page. It is compiled for both, so it needs nothing of Node's.

import type { TotalCost } from "../core/dollars.js";
import type { SessionTotals } from "../core/session-totals.js";

export const PAGE_SIZE = 200;
/** How many of a session's recordings are read together. */
export const RANGE_SIZE = 2000;

export interface Page<Row> {
  total: number;
  offset: number;
  rows: Row[];
}

export interface Damage {
  file: string;
  problem: string;
}

export type SessionRow = SessionTotals;

export interface SessionHit extends SessionRow {
  /** Where a search found its text: before, the match, after. */
  match?: { file?: string; around: [string, string, string] };
}

export interface Overview extends TotalCost {
  dir: string;
  sessions: number;
  calls: number;
  tools: number;
  tokens: number;
  newest: SessionRow[];
  damaged: Page<Damage>;
}

/** What one call used. With tokens and no cost, its model has no price. */
export interface CallCost {
  tokens?: number;
  costUsd?: number;
}

export interface RecordingRow extends CallCost {
  file: string;
  kind: "http" | "tool";
  /** `POST /v1/responses`, or a tool's name. */
  label: string;
  recordedAt: string;
  durationMs: number;
  failed: boolean;
  asked?: string;
  answered?: string;
  called?: string[];
  model?: string;
  accepted?: true;
  obsolete?: boolean;
}

export interface SessionView extends SessionRow {
  folder: string;
  /** The models of the calls that have no price. */
  unpricedModels: string[];
  problems: Page<Damage>;
}

export interface RawView extends RecordingRow {
  path: string;
  note?: string;
  traced?: TurnBlock["traced"];
  status?: number;
  headers?: Record<string, string>;
  request: string;
  /** For a stream, the response that its events add up to. */
  reply: string;
  events?: number;
  /** Of an MCP request: its server and what else counts, and what the server sent before its result. */
  remote?: string;
  notifications?: string;
  previous?: string;
  next?: string;
}

export interface EventRow {
  index: number;
  atMs?: number;
  type: string;
  preview: string;
  data: string;
}

export interface TrafficRow {
  id: number;
  at: number;
  session: string;
  /** How the call was served, or `miss`, `failed` or `faulted`. */
  outcome: string;
  label: string;
  status?: number;
  /** Why it has no recording. */
  note?: string;
  file?: string;
  /** For a miss, the first paths at which the nearest recording differs. */
  differs?: string[];
}

export interface Traffic {
  mode: string;
  /** Each base URL by its variable, less the proxy's own address. */
  paths: Record<string, string>;
  counts: Record<
    | "replayed"
    | "accepted"
    | "recorded"
    | "derived"
    | "stubbed"
    | "passed"
    | "uncaptured"
    | "missed"
    | "failed"
    | "faulted"
    | "tokensSaved"
    | "usdSaved"
    | "unpriced",
    number
  >;
  rows: TrafficRow[];
}

/** What the page asks for again and again. Every view is fetched anew when `server` or `revision` changes. */
export interface Pulse {
  /** Differs after a restart, and after a change to the config. */
  server: string;
  revision: number;
  /** When a proxy serves the page. */
  traffic?: Traffic;
}

/** A stretch of one side's text. */
export interface Piece {
  text: string;
  changed?: boolean;
}

export interface SideBySide {
  recorded: Piece[];
  received: Piece[];
}

export interface MarkedDifference extends SideBySide {
  path: string;
  /** What the eye would not see, such as a zero-width space. */
  notes: string[];
}

export interface MissView {
  code: string;
  session: string;
  message: string;
  /** The request, when no recording is near enough to compare it with. */
  received?: string;
  nearest?: {
    file: string;
    differences: MarkedDifference[];
    unlisted: number;
    requests: SideBySide[];
  };
}

export type Content =
  | { type: "text" | "refusal" | "json"; text: string }
  /** A file, a sound, or an image that is only named. */
  | { type: "attachment"; text: string }
  /** `data` is base64. It stays on the server, which serves it by its `digest`. */
  | { type: "image"; text: string; mediaType: string; digest: string; data?: string };

export interface ToolBlock {
  kind: "tool";
  name: string;
  /** `function`, `custom`, `hosted` or `mcp`. */
  tool: string;
  input: Content;
  output: Content[];
  status: "ok" | "error" | "pending";
  durationMs?: number;
}

export interface ExchangeBlock {
  kind: "exchange";
  label: string;
  asked: Content[];
  answered: Content[];
  problem?: string;
}

export interface TurnBlock {
  kind: "turn";
  number: number;
  /** The model, the tokens and the time. */
  facts: string[];
  /** For an accepted answer, where the set-up has changed since the provider gave it. */
  accepted?: string[];
  /** For a call that was rebuilt from a trace, a phrase that says so and what the trace lacked. */
  traced?: string;
  /** Why it did not end well. */
  problem?: string;
}

/** One part of a session as it is shown, in a terminal or on the page. `file` is the recording that holds it. */
export type Block = { file?: string } & (
  | { kind: "heading"; number?: number; text: string; facts: string[] }
  | { kind: "instructions"; text: string }
  | { kind: "tools"; names: string[]; descriptions: string[]; text: string }
  | { kind: "message"; role: string; content: Content[] }
  | { kind: "reasoning"; text: string; summary?: string; encrypted: boolean }
  | { kind: "note"; text: string; detail?: string }
  | ExchangeBlock
  | ToolBlock
  | TurnBlock
);

/** Which of a session's recordings a page draws on. `from` is the position of the first, and the session has `of`. */
export interface RangeBounds {
  from: number;
  of: number;
}

export interface BlocksPage extends Page<Block>, RangeBounds {
  conversations: number;
  /** The index of the block that the URL points at. */
  target?: number;
}

/** One row of the waterfall chart. */
export interface Bar extends CallCost {
  /** `wait` is the pause in which the app ran tools that respool does not wrap. */
  kind: "model" | "tool" | "wait" | "other";
  label: string;
  detail?: string;
  file?: string;
  /** The status of a call that failed, or else `error`. */
  failure?: string;
  startMs: number;
  durationMs: number;
  firstEventMs?: number;
  /** The idle time before it that the chart leaves out. */
  skippedMs?: number;
}

export interface BarsPage extends Page<Bar>, RangeBounds {
  /** Time on the clock. A moment in which several things ran counts once, for the first of their kinds. */
  totalMs: Record<Bar["kind"], number>;
}
