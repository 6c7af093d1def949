// From recordings to a dataset: which conversations, and how many.

import * as z from "zod";
import { projectConfig } from "../config/file.js";
import { checkSettings } from "../config/schema.js";
import { digest } from "../core/digest.js";
import { RespoolError } from "../core/errors.js";
import { asObject } from "../core/json/values.js";
import { type Prices, withoutSnapshotDate } from "../core/prices.js";
import { type Entry, isEvaluations } from "../core/recording.js";
import { existingSession } from "../store/find-session.js";
import { type SessionStore, Store } from "../store/store.js";
import { readSession, type SessionStream } from "../transcript/reader.js";
import type { DataLoader } from "./dataset.js";
import { callsIn } from "./rows/message-text.js";
import { type EvaluationRow, STATUS } from "./rows/schema.js";
import { rowsWithSources, type SourcedRow } from "./rows/to-evaluation-rows.js";

const STATUSES = ["finished", "incomplete", "failed", "cancelled", "running"] as const;
type Status = (typeof STATUSES)[number];
type OneOrMore<T> = T | readonly T[];

/** A row has to pass every filter that is given, and any one value of a list. */
export interface RowFilter {
  /** ISO 8601. A date alone is a whole day in UTC, and both ends count. */
  since?: string | Date;
  until?: string | Date;
  /** The model of the last response. `gpt-4.1` also finds its dated snapshots. */
  model?: OneOrMore<string>;
  /** A tool that the conversation called. */
  tool?: OneOrMore<string>;
  status?: OneOrMore<Status>;
  /** Entries that the request's `metadata` has. */
  metadata?: Readonly<Record<string, string>>;
  /** Keeps this many of the rows that pass, at random. */
  sample?: number;
  /** Picks the sample. Default 0. */
  seed?: number;
}

export interface CaptureSelection extends RowFilter {
  /** Default: every session, less what evaluations recorded. */
  sessions?: OneOrMore<string>;
  /** Default: `RESPOOL_DIR`, or else the config's `dir`, or else `recordings`. */
  dir?: string;
}

const oneOrMore = (item: z.ZodType, expected: string) =>
  z.union([item, z.array(item)], `expected ${expected}`);
const moment = z.union(
  [z.date(), z.iso.date(), z.iso.datetime({ offset: true })],
  "expected a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z",
);
export const rowFilterSchema = z
  .strictObject({
    since: moment,
    until: moment,
    model: oneOrMore(z.string(), "a model's name"),
    tool: oneOrMore(z.string(), "a tool's name"),
    status: oneOrMore(z.enum(STATUSES), `one of ${STATUSES.join(", ")}`),
    metadata: z.record(z.string(), z.string()),
    sample: z.int().min(1),
    seed: z.int(),
  })
  .partial();
const selectionSchema = rowFilterSchema.extend({
  sessions: oneOrMore(z.string(), "a session's name").optional(),
  dir: z.string().min(1).optional(),
});

const STATUS_NAMES: Record<number, Status> = {
  [STATUS.finished]: "finished",
  [STATUS.incomplete]: "incomplete",
  [STATUS.cancelled]: "cancelled",
  [STATUS.running]: "running",
};
const DAY_MS = 24 * 60 * 60 * 1000;

function passes(row: EvaluationRow, { since, until, model, tool, status, metadata }: RowFilter): boolean {
  const allows = (wanted: OneOrMore<string> | undefined, found: string[]): boolean =>
    wanted === undefined || [wanted].flat().some((value) => found.includes(value));
  const { completion_params, session_data } = row.input_metadata;
  const answeredBy = completion_params.model ?? "";
  const called = callsIn(row.messages).map((call) => call.function.name);
  const created = Date.parse(row.created_at ?? "");
  const restOfDay = typeof until === "string" && !until.includes("T") ? DAY_MS - 1 : 0;
  return (
    (since === undefined || created >= new Date(since).getTime()) &&
    (until === undefined || created <= new Date(until).getTime() + restOfDay) &&
    allows(model, [answeredBy, withoutSnapshotDate(answeredBy)]) &&
    allows(tool, called) &&
    allows(status, [STATUS_NAMES[row.rollout_status?.code ?? STATUS.finished] ?? "failed"]) &&
    Object.entries(metadata ?? {}).every(
      ([key, value]) => String(asObject(session_data?.metadata)?.[key]) === value,
    )
  );
}

/** Each row draws its own lot, so new traffic displaces few rows of a sample and a baseline keeps most of them. */
async function* sampleOf(
  rows: AsyncIterable<SourcedRow>,
  size: number,
  seed: number,
): AsyncGenerator<SourcedRow> {
  type Drawn = { sourced: SourcedRow; lot: string; place: number };
  const lowest = (drawn: Drawn[]): Drawn[] =>
    drawn.sort((a, b) => a.lot.localeCompare(b.lot, "en")).slice(0, size);
  let [kept, place] = [[] as Drawn[], 0];
  for await (const sourced of rows) {
    const lot = digest(JSON.stringify([seed, sourced.session, sourced.row.input_metadata.row_id]));
    kept.push({ sourced, lot, place: place++ });
    if (kept.length > size * 2) kept = lowest(kept);
  }
  yield* lowest(kept)
    .sort((a, b) => a.place - b.place)
    .map(({ sourced }) => sourced);
}

export function selectRows(
  sessions: AsyncIterable<SessionStream>,
  filter: RowFilter,
  prices?: Prices,
): AsyncIterable<SourcedRow> {
  async function* passing(): AsyncGenerator<SourcedRow> {
    for await (const session of sessions)
      for (const sourced of rowsWithSources(session, prices)) if (passes(sourced.row, filter)) yield sourced;
  }
  return filter.sample ? sampleOf(passing(), filter.sample, filter.seed ?? 0) : passing();
}

/**
 * One at a time. With `onlyTheApps`, less the calls of evaluations, whose answers would otherwise become the next
 * ground truth, and less the sessions that hold nothing else.
 */
export async function* readSessions(
  stores: SessionStore[],
  onlyTheApps: boolean,
  large?: number,
): AsyncGenerator<SessionStream> {
  for (const store of stores) {
    let hasDropped = false;
    const keeps = (entry: Entry): boolean => {
      const isDropped = onlyTheApps && isEvaluations(entry);
      hasDropped ||= isDropped;
      return !isDropped;
    };
    const session = await readSession(store, { keeps, large });
    if (!hasDropped || session.entries.length > 0) yield session;
  }
}

/** Loads recorded conversations as rows. */
export class CaptureDataLoader implements DataLoader {
  readonly #selection: CaptureSelection;

  constructor(selection: CaptureSelection = {}) {
    this.#selection = checkSettings(selectionSchema, selection, (name) => name, "CaptureDataLoader option");
  }

  async load(): Promise<EvaluationRow[]> {
    const { sessions, dir, ...filter } = this.#selection;
    const config = await projectConfig();
    const store = new Store(dir ?? (process.env.RESPOOL_DIR || config.dir || "recordings"));
    const stores = sessions
      ? [sessions].flat().map((name) => existingSession(store, name))
      : store.sessions();
    const rows: EvaluationRow[] = [];
    for await (const { row } of selectRows(readSessions(stores, !sessions), filter, config.prices))
      rows.push(row);
    if (rows.length > 0) return rows;
    throw new RespoolError(
      "no_rows",
      `No conversation in ${store.root} fits ${JSON.stringify({ sessions, ...filter })}. "npx respool ls" shows what is recorded.`,
    );
  }
}
