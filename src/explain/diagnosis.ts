// What a summary needs of a miss: which other misses share its cause, and what recording it would cost.

import { commonEnds } from "../core/common-ends.js";
import { digest } from "../core/digest.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import type { Prices } from "../core/prices.js";
import { recordedSpending } from "../dialects/index.js";
import { type Difference, describeDifference, diffWords } from "../matching/diff.js";
import type { Call } from "../runs/call.js";
import type { Cause, Diagnosis, Redone } from "../runs/report/misses.js";
import type { Run } from "../runs/run.js";
import type { Takes } from "../runs/takes.js";
import { soundManifest } from "../store/marks.js";
import type { SessionStore } from "../store/store.js";
import { readRequest } from "../transcript/comparison/setup.js";
import { sessionOf } from "../transcript/session.js";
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

/** The model that a missed call asks for in the place of its nearest recording's. Recording would cost that model's price. */
interface NewModel {
  was: string;
  is: string;
}

const modelOf = (request: RecordedRequest): string | undefined => readRequest(request).turn.model;

function newModelOf({ session }: Run, call: Call, { file }: Nearest): NewModel | undefined {
  const recording = session.readIfSound(file);
  if (recording?.kind !== "http") return undefined;
  const [was, is] = [modelOf(recording.request), modelOf(call.itself.real)];
  return was && is && was !== is ? { was, is } : undefined;
}

/**
 * The recordings that a run did not replay, since a test stops at its first miss and its later turns are paid for too.
 * In a session that tests share, only the conversations that missed count.
 */
function unreached(
  session: SessionStore,
  takes: Takes,
  missedInPool: Set<string> | undefined,
  prices: Prices | undefined,
  newModel: NewModel | undefined,
): Map<string, Redone> {
  const passed = new Set([...takes.usedFiles(), ...(soundManifest(session)?.obsolete ?? [])]);
  const left = session.files().filter((file) => !passed.has(file));
  const read = (file: string) => {
    const recording = session.readIfSound(file);
    return recording?.kind === "http" ? [{ file, recording }] : [];
  };
  const conversations = missedInPool && sessionOf(session.name, left.flatMap(read)).conversations;
  const following = conversations?.flatMap(({ turns }) => {
    const files = turns.flatMap(({ entry }) => entry?.file ?? []);
    return files.some((file) => missedInPool?.has(file)) ? files : [];
  });
  return new Map(
    (following ? [...(missedInPool ?? []), ...following] : left).flatMap((name) =>
      read(name).map(({ file, recording }) => [
        `${session.name}/${file}`,
        recordedSpending(
          recording,
          prices,
          newModel && modelOf(recording.request) === newModel.was ? newModel.is : undefined,
        ),
      ]),
    ),
  );
}

/** The nearest recordings of each pool's misses in one pass over a suite, by the journal that sums them up. */
const missedFiles = new WeakMap<object, Map<string, Set<string>>>();

function missedIn({ account, session, options }: Run, file: string): Set<string> {
  const scope = account.journal.parent ?? account.journal;
  const bySession = missedFiles.get(scope) ?? new Map<string, Set<string>>();
  const name = `${options.suite}/${session.name}`;
  const files = (bySession.get(name) ?? new Set<string>()).add(file);
  missedFiles.set(scope, bySession.set(name, files));
  return files;
}

/** `text` is the miss's message, less the remedy. */
export function diagnosisOf(run: Run, call: Call, text: string, nearest: Nearest | undefined): Diagnosis {
  const { namedSession: session, takes, options, account } = run;
  const causes = causesOf(run, call, text, nearest);
  if (!nearest || takes.usedFiles().includes(nearest.file)) return { text, causes };
  const missedInPool = options.pool ? missedIn(run, nearest.file) : undefined;
  // It is bound, because a closure would keep the whole run in memory.
  return {
    text,
    causes,
    redone: unreached.bind(
      null,
      session,
      takes,
      missedInPool,
      account.prices,
      newModelOf(run, call, nearest),
    ),
  };
}
