// JavaScript rounds integers above 2^53, so two different ids would compare as equal. Here each such integer becomes
// the marked string that `parseWithLongIntegers` makes of it.
import { groupBy } from "../../core/collections.js";
import { type Exchange, editDocuments } from "../../core/http/exchange.js";
import { parseWithLongIntegers } from "../../core/json/long-integers.js";
import { isUnsafeNumber } from "../../core/json/text.js";
import { asObject, type Json, parseJson } from "../../core/json/values.js";
import { gatherText } from "../../core/streamed-text.js";
import { dialectOf, readTurn } from "../../dialects/index.js";
import { type Answer, type AnsweringTurn, answerOf } from "./answer.js";

/** Puts back the digits that a request's `exactIntegers` has kept, in the order of its body. */
export function withExactIntegers(body: Json | undefined, exactIntegers?: string[]): Json | undefined {
  if (!exactIntegers) return body;
  const waiting = groupBy(exactIntegers, Number);
  return JSON.parse(JSON.stringify(body ?? null), (_name, value) => {
    const digits = isUnsafeNumber(value) && waiting.get(Math.abs(value))?.shift();
    return digits ? `${value < 0 ? "-" : ""}${digits}n` : value;
  });
}

const marked = (text: string): string => JSON.stringify(parseWithLongIntegers(text)) ?? text;

/** Some providers send a call's arguments as a part of the reply's own JSON, or stream pieces that are read as that. */
function withMarkedReply({ request, response }: Exchange): Exchange {
  const dialect = dialectOf(request);
  const inDeltas = (document: string): string => {
    const event = parseJson(document);
    for (const { holder, field } of dialect.text.deltas(asObject(event) ?? {}))
      holder[field] = marked(`${holder[field]}`);
    return JSON.stringify(event) ?? document;
  };
  const { body } = gatherText({ ...response, body: editDocuments(response, marked) }, dialect);
  return { request, response: { ...response, body: editDocuments({ ...response, body }, inDeltas) } };
}

/** As `answerOf`, with every digit of the long integers. The turns are the choices, or one choice, of `exchange`. */
export function exactAnswerOf(
  turns: readonly AnsweringTurn[],
  { wantsJson }: { wantsJson: boolean },
  exchange: Exchange,
): Answer {
  const answer = answerOf(turns, { wantsJson, parse: parseWithLongIntegers });
  if (!/\d{16}|\de\+/.test(JSON.stringify(answer.calls))) return answer;
  const reading = readTurn(withMarkedReply(exchange));
  const choices = [reading, ...reading.otherChoices];
  const { calls } = answerOf(
    turns.flatMap(({ choice = 0 }) => choices[choice] ?? []),
    { parse: parseWithLongIntegers },
  );
  // An answer that was polled for is not in the exchange that asked for it.
  return calls.length === answer.calls.length ? { ...answer, calls } : answer;
}
