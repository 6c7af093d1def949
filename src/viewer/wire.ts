// The sizes of pages, and the blocks in which a session is shown. The page loads this file too.

export const PAGE_SIZE = 200;
/** How many of a session's recordings are read together. */
export const RANGE_SIZE = 2000;

export interface Page<Row> {
  total: number;
  offset: number;
  rows: Row[];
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
