import { toEvaluationRows } from "../../src/evals/index.ts";
import { loadSession } from "../../src/transcript/session.ts";
import { proxy, temporaryDir, upstream } from "./setting.ts";

export const WEATHER_TOOL = {
  type: "function",
  name: "get_weather",
  description: "Today's weather in a place",
  parameters: { type: "object", properties: { location: { type: "string" } } },
  strict: true,
};

export const resultFor = ({ call_id }, output) => ({ type: "function_call_output", call_id, output });

/** Records what `app` does with an `openai` client, against an upstream that gives `replies` in turn. */
export async function recorded(replies, app, options = {}) {
  const script = typeof replies === "function" ? replies : ({ number }) => replies[number - 1];
  const { dir = temporaryDir(), session = "default" } = options;
  const recorder = await proxy({ dir, session, upstream: (await upstream(script)).url });
  const result = await app(recorder.openai);
  await recorder.close();
  return { dir, result, rows: toEvaluationRows(loadSession(session, { dir })) };
}
