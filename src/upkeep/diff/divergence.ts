// Walks two recordings of one conversation side by side.
import type { Answer, ChosenCall } from "../../transcript/comparison/answer.js";
import { type Aspect, type Change, changesBetween } from "../../transcript/comparison/changes.js";
import { type SetupChange, setupChanges } from "../../transcript/comparison/setup.js";
import type { Dialogue, PlainTurn, Round } from "./behaviour.js";
import { withPlainLabels } from "./variable-labels.js";

/** The first place where a conversation goes another way. */
export interface Divergence {
  /** The turn in the working tree, counting from 1. Calls outside any conversation have none. */
  turn?: number;
  /** What the user had last said there. */
  asked?: string;
  /** What the user said at the ref, when that was something else. */
  askedBefore?: string;
  changes: Change[];
}

export interface Findings {
  setup: SetupChange[];
  /** Every aspect that differs, also after the first divergence. */
  aspects: Aspect[];
  divergence?: Divergence;
  /** The first turn whose text differs. */
  rewording?: Divergence;
}

const NO_ANSWER: Answer = { calls: [], text: "", ending: "no such turn" };

const isWording = ({ aspect }: Change): boolean => aspect === "text";

function setupChangesOf(before: PlainTurn, after: PlainTurn): SetupChange[] {
  // Older recordings do not say which host answered.
  const movedHost = before.host && after.host && before.host !== after.host;
  const host = movedHost ? [{ path: "host", before: before.host, after: after.host }] : [];
  return [...setupChanges(before.setup, after.setup), ...host];
}

/** A value that only one side's set-up has a label for may be any of the other's, so there only the variable counts. */
function answerChanges(before: PlainTurn | undefined, after: PlainTurn | undefined): Change[] {
  if (before && before.answerId === after?.answerId) return [];
  const isShared = (label: string): boolean => [before, after].every((turn) => turn?.labels.includes(label));
  const answerIn = (turn: PlainTurn | undefined): Answer =>
    withPlainLabels(turn?.answer ?? NO_ANSWER, isShared);
  return changesBetween(answerIn(before), answerIn(after));
}

/** Yields the changes of each turn. After other tool calls the turns no longer correspond, but for the last. */
function* compareRounds(
  before: PlainTurn[],
  after: PlainTurn[],
): Generator<{ turn?: number; setup: SetupChange[]; changes: Change[] }> {
  const length = Math.max(before.length, after.length);
  for (let index = 0; index < length; index++) {
    const [was, is] = [before[index], after[index]];
    const changes = answerChanges(was, is);
    yield { turn: (is ?? was)?.number, setup: was && is ? setupChangesOf(was, is) : [], changes };
    if (!changes.some(({ aspect }) => aspect === "tools")) continue;
    const [lastBefore, lastAfter] = [before.at(-1), after.at(-1)];
    if (lastBefore && lastAfter)
      yield {
        turn: lastAfter.number,
        setup: [],
        changes: answerChanges(lastBefore, lastAfter),
      };
    return;
  }
}

export function compareDialogues(before: Dialogue, after: Dialogue): Findings {
  const findings: Findings = { setup: [], aspects: [] };
  const length = Math.max(before.rounds.length, after.rounds.length);
  for (let index = 0; index < length; index++) {
    const [was, is]: (Round | undefined)[] = [before.rounds[index], after.rounds[index]];
    const asked = (is ?? was)?.asked;
    const askedBefore = was && was.asked !== asked ? was.asked : undefined;
    for (const { turn, setup, changes } of compareRounds(was?.turns ?? [], is?.turns ?? [])) {
      findings.setup.push(...setup);
      findings.aspects.push(...changes.map(({ aspect }) => aspect));
      if (changes.some(isWording)) findings.rewording ??= { turn, asked, changes: changes.filter(isWording) };
      if (askedBefore !== undefined || !changes.every(isWording))
        findings.divergence ??= {
          turn,
          asked,
          askedBefore,
          changes: changes.filter((one) => !isWording(one)),
        };
    }
  }
  return findings;
}

export function compareOtherCalls(before: ChosenCall[], after: ChosenCall[]): Findings {
  const changes = changesBetween({ ...NO_ANSWER, calls: before }, { ...NO_ANSWER, calls: after });
  return {
    setup: [],
    aspects: changes.map(({ aspect }) => aspect),
    divergence: changes.length > 0 ? { changes } : undefined,
  };
}
