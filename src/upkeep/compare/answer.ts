import { parseText } from "../../core/json/text.js";
import type { Json } from "../../core/json/values.js";
import { type Item, isUnfinished, type MessageItem, type Step, type TurnReading } from "../../core/turn.js";
import { intendedCall } from "../../dialects/items/facts.js";

export type ChosenCall = {
  name: string;
  arguments?: Json;
};

/** What an app takes from a reply, the same for every provider, and without ids. */
export type Answer = {
  model?: string;
  calls: ChosenCall[];
  text: string;
  /** The text as a value, when the request asked for JSON and got it. */
  output?: Json;
  /** `completed`, `refused`, or `incomplete` and why. */
  ending: string;
  tokens?: { input: number; output: number; total: number };
  /** Until the last byte. */
  ms?: number;
};

function chosenCall(item: Item): ChosenCall[] {
  const { name, given } = intendedCall(item) ?? {};
  return name === undefined
    ? []
    : [{ name, arguments: typeof given === "string" ? (parseText(given) ?? given) : given }];
}

function endingOf(choices: Step[], messages: MessageItem[]): string {
  if (messages.some(({ parts }) => parts.some(({ type }) => type === "refusal"))) return "refused";
  const { status = "completed", finishReason } =
    (choices.find(({ turn }) => turn?.status === "incomplete") ?? choices[0])?.turn ?? {};
  return status === "incomplete" && finishReason ? `incomplete (${finishReason})` : status;
}

export const isAnswered = ({ isGenerated, turn }: TurnReading): boolean =>
  isGenerated && !turn.error && !isUnfinished(turn.status) && turn.status !== "cancelled";

export function answerOf(reading: TurnReading, ms: number | undefined): Answer {
  const choices = [reading, ...reading.otherChoices];
  const items = choices.flatMap(({ output }) => output);
  const messages = items.filter((item) => item.kind === "message");
  const texts = messages.map(({ text }) => text).filter(Boolean);
  const { model, usage } = reading.turn;
  return {
    model,
    calls: items.flatMap(chosenCall),
    text: texts.join("\n"),
    // Commentary may come before the answer.
    output: reading.setup.wantsJson ? parseText(texts.at(-1) ?? "") : undefined,
    ending: endingOf(choices, messages),
    tokens: usage && { input: usage.inputTokens, output: usage.outputTokens, total: usage.totalTokens },
    ms,
  };
}
