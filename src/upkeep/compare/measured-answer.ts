import type { Exchange } from "../../core/http/exchange.js";
import { isUnfinished, type TurnReading } from "../../core/turn.js";
import type { Answer } from "../../transcript/comparison/answer.js";
import { exactAnswerOf } from "../../transcript/comparison/exact-integers.js";

/** An answer with the model that gave it, and the tokens and time that it took. */
export type MeasuredAnswer = Answer & {
  model?: string;
  tokens?: { input: number; output: number; total: number };
  /** The time until the last byte. */
  ms?: number;
};

export const isAnswered = ({ isGenerated, turn }: TurnReading): boolean =>
  isGenerated && !turn.error && !isUnfinished(turn.status) && turn.status !== "cancelled";

export function measuredAnswer(
  reading: TurnReading,
  exchange: Exchange,
  ms: number | undefined,
): MeasuredAnswer {
  const choices = [reading, ...reading.otherChoices].map(({ turn, output }) => ({ ...turn, output }));
  const { model, usage } = reading.turn;
  const tokens = usage && { input: usage.inputTokens, output: usage.outputTokens, total: usage.totalTokens };
  return { model, ...exactAnswerOf(choices, reading.setup, exchange), tokens, ms };
}
