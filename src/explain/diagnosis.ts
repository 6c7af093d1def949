// What a summary needs of a miss: which other misses share its cause, and what recording it would cost.

import { getOrInsert } from "../core/collections.js";
import { commonEnds } from "../core/common-ends.js";
import { digest } from "../core/digest.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import type { Prices } from "../core/prices.js";
import { recordedSpending } from "../dialects/index.js";
import { type Difference, describeDifference, diffWords } from "../matching/diff.js";
import type { Call } from "../runs/call.js";
import { filesOfTurns } from "../runs/ending/draft.js";
import type { Spending } from "../runs/report/journal.js";
import type { Cause, Diagnosis } from "../runs/report/misses.js";
import type { Run } from "../runs/run.js";
import type { Takes } from "../runs/takes.js";
import { eachEntry } from "../store/entries.js";
import { soundManifest } from "../store/marks.js";
import type { SessionStore } from "../store/store.js";
import { readRequest } from "../transcript/comparison/setup.js";
import type { Nearest } from "./nearest.js";

const MAX_EDIT_LENGTH = 200;
const MAX_CAUSES = 20;

const keyOf = (value: unknown): string => digest(JSON.stringify(value));

/** Only the changed words count, since a prompt that tests share often holds a value of each test's own. */
function editIn({ recorded, received }: Difference): unknown {
  if (typeof recorded !== "string" || typeof received !== "string") return [recorded, received];
  const { prefix, suffix } = commonEnds(recorded, received);
  const start = recorded.lastIndexOf(" ", prefix - 1) + 1;
  const middle = (text: string): string => {
    const end = text.indexOf(" ", text.length - suffix);
    return text.slice(start, end === -1 ? undefined : end);
  };
  return diffWords(middle(recorded), middle(received), MAX_EDIT_LENGTH).filter(
    ({ added, removed }) => added || removed,
  );
}

function causesOf(run: Run, call: Call, text: string, nearest: Nearest | undefined): Cause[] {
  const differences = nearest ? [...nearest.inScope, ...nearest.inBody].slice(0, MAX_CAUSES) : [];
  const causes = differences.flatMap((difference) => {
    const { path } = difference;
    const lines = describeDifference(difference).map((line) => `\n    ${line}`);
    const shown = { path, text: lines.join("") };
    if (!text.includes(shown.text)) return [];
    return { key: keyOf([path.replace(/\[\d+\]/g, "[]"), editIn(difference)]), shown };
  });
  if (causes.length > 0) return causes;
  const general = text.split("\n").filter((line, index) => index > 0 && !line.includes(run.session.shown()));
  return [{ key: keyOf([call.label, general]) }];
}

const modelOf = (request: RecordedRequest): string | undefined => readRequest(request).turn.model;

/** What it takes to price a miss. It is kept until the summary, so it must not hold on to the whole run. */
interface Missed {
  session: SessionStore;
  takes: Takes;
  prices?: Prices;
  /** In a session that tests share, the nearest recordings of all its misses. */
  inPool?: Set<string>;
  /** The model of the nearest recording, and the one that the call asks for. Recording would cost the price of that one. */
  model: { was?: string; is?: string };
}

/**
 * The recordings that a run did not replay, since a test stops at its first miss and its later turns are paid for too.
 * In a session that tests share, only the conversations that missed count.
 */
function unreached({ session, takes, prices, inPool, model }: Missed): Map<string, Spending> {
  const passed = new Set([...takes.usedFiles(), ...(soundManifest(session)?.obsolete ?? [])]);
  const left = session.files().filter((file) => !passed.has(file));
  const redone = new Map<string, Spending>();
  for (const file of inPool ? withTheirConversations(session, inPool, left) : left) {
    const recording = session.readIfSound(file);
    if (recording?.kind !== "http") continue;
    const isReplaced = model.was && model.was !== model.is && modelOf(recording.request) === model.was;
    redone.set(
      `${session.name}/${file}`,
      recordedSpending(recording, prices, isReplaced ? model.is : undefined),
    );
  }
  return redone;
}

function withTheirConversations(session: SessionStore, missed: Set<string>, among: string[]): string[] {
  const conversations = filesOfTurns([...eachEntry(session, among, true)]);
  return [...missed, ...conversations.filter((files) => files.some((file) => missed.has(file))).flat()];
}

/** The nearest recordings of each pool's misses in one pass over a suite, by the journal that sums them up. */
const missedFiles = new WeakMap<object, Map<string, Set<string>>>();

function missedIn({ account, session, options }: Run, file: string): Set<string> {
  const bySession = getOrInsert(missedFiles, account.journal.parent ?? account.journal, () => new Map());
  return getOrInsert(bySession, `${options.suite}/${session.name}`, () => new Set()).add(file);
}

/** `text` is the miss's message, less the remedy. */
export function diagnosisOf(run: Run, call: Call, text: string, nearest: Nearest | undefined): Diagnosis {
  const { namedSession: session, takes, options, account } = run;
  const causes = causesOf(run, call, text, nearest);
  if (!nearest || takes.usedFiles().includes(nearest.file)) return { text, causes };
  const { recording, file } = nearest;
  const inPool = options.pool ? missedIn(run, file) : undefined;
  const model =
    recording.kind === "http" ? { was: modelOf(recording.request), is: modelOf(call.itself.real) } : {};
  // It is bound, because a closure would keep the whole run in memory.
  return {
    text,
    causes,
    redone: unreached.bind(null, { session, takes, prices: account.prices, inPool, model }),
  };
}
