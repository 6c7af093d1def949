import { type RecordedRequest, type RecordedResponse, routeLabel } from "../core/http/exchange.js";
import { asString, type Json } from "../core/json/values.js";
import { excerpt } from "../core/printable.js";
import type { Summary, ToolResult } from "../core/recording.js";
import { readTurn } from "../dialects/index.js";
import { calledName } from "../dialects/items/facts.js";

const LENGTH = 160;
const short = (text: string | undefined): string | undefined => excerpt(text ?? "", LENGTH) || undefined;

export function summarizeHttp(request: RecordedRequest, response: RecordedResponse): Summary {
  const { turn, input, output } = readTurn({ request, response });
  const last = input.at(-1);
  const asked = last
    ? "parts" in last
      ? last.text
      : undefined
    : turn.api === "chat"
      ? turn.instructions
      : undefined;
  const texts = output.flatMap((item) => (item.kind === "message" ? item.text : []));
  const called = output.flatMap((item) => (item.kind === "call" ? calledName(item) : []));
  return {
    asked: short(asked) ?? routeLabel(request),
    answered: short(texts.join(" ")) ?? short(turn.error?.message),
    called: called.length ? called : undefined,
    model: turn.model,
    tokens: turn.usage?.totalTokens,
  };
}

export function summarizeTool(name: string, input: Json | undefined, { output, error }: ToolResult): Summary {
  return {
    asked: short(`${name}(${JSON.stringify(input) ?? ""})`),
    answered: short(error ? `threw ${error.message}` : (asString(output) ?? JSON.stringify(output))),
  };
}
