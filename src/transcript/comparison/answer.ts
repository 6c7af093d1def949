import { parseText } from "../../core/json/text.js";
import type { Json } from "../../core/json/values.js";
import type { Item, MessageItem, Turn } from "../../core/turn.js";
import { intendedCall } from "../../dialects/items/facts.js";

export type ChosenCall = {
  name: string;
  arguments?: Json;
};

/** What an app takes from a reply, the same for every provider, and without ids. */
export type Answer = {
  calls: ChosenCall[];
  text: string;
  /** The text as a value, when the request asked for JSON and got it. */
  output?: Json;
  /** `completed`, `refused`, or `incomplete` and why. */
  ending: string;
};

/** The part of a turn that its answer is read from. A whole `Turn` will do. */
export type AnsweringTurn = Pick<Turn, "output"> & Partial<Pick<Turn, "status" | "finishReason" | "choice">>;

function chosenCall(item: Item, parse: typeof parseText): ChosenCall[] {
  const { name, given } = intendedCall(item) ?? {};
  return name === undefined
    ? []
    : [{ name, arguments: typeof given === "string" ? (parse(given) ?? given) : given }];
}

function endingOf(turns: readonly AnsweringTurn[], messages: MessageItem[]): string {
  if (messages.some(({ parts }) => parts.some(({ type }) => type === "refusal"))) return "refused";
  const { status = "completed", finishReason } =
    turns.find((turn) => turn.status === "incomplete") ?? turns[0] ?? {};
  return status === "incomplete" && finishReason ? `incomplete (${finishReason})` : status;
}

/** Reads one answer from a turn, or from several that belong together, such as the choices of one reply. */
export function answerOf(
  turns: readonly AnsweringTurn[],
  { wantsJson = false, parse = parseText } = {},
): Answer {
  const items = turns.flatMap(({ output }) => output);
  const messages = items.filter((item) => item.kind === "message");
  const texts = messages.map(({ text }) => text).filter(Boolean);
  return {
    calls: items.flatMap((item) => chosenCall(item, parse)),
    text: texts.join("\n"),
    // Commentary may come before the answer.
    output: wantsJson ? parse(texts.at(-1) ?? "") : undefined,
    ending: endingOf(turns, messages),
  };
}
