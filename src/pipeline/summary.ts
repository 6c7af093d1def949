import type { RecordedRequest, RecordedResponse } from "../core/exchange.js";
import { asNumber, asObject, asObjects, asString, type Json, type JsonObject } from "../core/json.js";
import { excerpt } from "../core/printable.js";
import { foldReply } from "../dialects/fold.js";
import { inputItems, isMessage, textOf } from "../dialects/responses/items.js";
import { bodyOf } from "../dialects/responses/routes.js";
import type { Summary, ToolResult } from "../store/format.js";

const LENGTH = 160;
const short = (text: string | undefined): string | undefined => excerpt(text ?? "", LENGTH) || undefined;

function lastInput(body: JsonObject): string | undefined {
  const last = inputItems(body.input ?? body.messages ?? body.prompt).at(-1);
  return last && textOf(last.content ?? last.output);
}

export function summarizeHttp(request: RecordedRequest, response: RecordedResponse): Summary {
  const body = bodyOf(request);
  const reply = foldReply(response) ?? {};
  const message = asObject(asObjects(reply.choices)[0]?.message);
  const output = message ? [message] : asObjects(reply.output);
  const text = output.filter(isMessage).map((item) => textOf(item.content));
  const called = [
    ...output.filter((item) => asString(item.type)?.endsWith("_call")).map((item) => item.name ?? item.type),
    ...asObjects(message?.tool_calls).map((call) => asObject(call.function)?.name),
  ].flatMap((name) => asString(name) ?? []);
  return {
    asked: short(lastInput(body)) ?? `${request.method} ${request.path}`,
    answered: short(text.join(" ")) ?? short(asString(asObject(reply.error)?.message)),
    called: called.length ? called : undefined,
    model: asString(reply.model) ?? asString(body.model),
    tokens: asNumber(asObject(reply.usage)?.total_tokens),
  };
}

export function summarizeTool(name: string, input: Json | undefined, { output, error }: ToolResult): Summary {
  return {
    asked: short(`${name}(${JSON.stringify(input) ?? ""})`),
    answered: short(error ? `threw ${error.message}` : (asString(output) ?? JSON.stringify(output))),
  };
}
