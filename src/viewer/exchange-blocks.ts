// Recordings that are no part of a conversation: embeddings, uploads, other hosts, tools that no model called.

import { type Exchange, routeLabel } from "../core/http/exchange.js";
import { spelled } from "../core/json/spelling.js";
import type { Json } from "../core/json/values.js";
import type { Entry, Recording, ToolRecording } from "../core/recording.js";
import type { Conversation } from "../core/turn.js";
import { dialectOf, linksOf, readTurn } from "../dialects/index.js";
import { failureOf } from "../dialects/mcp/execution.js";
import { textsUnder, valueContent } from "./content.js";
import { withoutBlobs } from "./shown-json.js";
import type { Block, Content, ExchangeBlock, ToolBlock } from "./wire.js";

export const responseIdsOf = ({ turns }: Conversation): string[] =>
  turns.flatMap(({ responseId }) => responseId ?? []);

/** Whether a call only fetches one of these responses, as a poll does. */
const fetchesOneOf = (responseIds: ReadonlySet<string>, recording: Recording): boolean =>
  responseIds.has(linksOf(recording).read ?? "");

/** A tool's output as JSON text, with its numbers as the tool wrote them. */
export const writtenOutput = (recording: ToolRecording): string | undefined =>
  recording.output === undefined ? undefined : spelled(recording.output, recording.spelling ?? {});

function executionBlock(recording: ToolRecording): ToolBlock {
  const { toolName: name, remote, input = null, output, durationMs } = recording;
  const error = failureOf(recording);
  const result = error?.message ?? (typeof output === "string" ? output : writtenOutput(recording));
  return {
    kind: "tool",
    name,
    tool: remote ? "mcp" : "function",
    status: error ? "error" : "ok",
    input: valueContent(input),
    output: result === undefined ? [] : [valueContent(result)],
    durationMs,
  };
}

function proseIn(body: Json | undefined, prose: RegExp): Content[] {
  const texts = textsUnder(prose, body).map(withoutBlobs);
  return texts.length > 0 ? [{ type: "text", text: texts.join("\n\n") }] : [];
}

function contentsOf({ request, response }: Exchange): Omit<ExchangeBlock, "kind" | "label"> {
  const dialect = dialectOf(request);
  const { prose, keysAreData } = dialect.text.fields;
  const { status, encoding, body } = response;
  const whole = (value: Json | undefined): Content[] => (value ? [valueContent(value)] : []);
  const text = encoding ? undefined : body.join("");
  if (keysAreData)
    return {
      asked: whole(request.body),
      answered: whole(text),
      problem: status >= 400 ? `failed (${status})` : undefined,
    };
  const asked = proseIn(request.body, prose);
  if (status < 400) return { asked, answered: proseIn(dialect.reader.fold(response), prose) };
  const { error } = readTurn({ request, response }).turn;
  return { asked, answered: [], problem: `failed (${status})${error ? `: ${error.message}` : ""}` };
}

/** `shown` are the ids of the responses that the conversations have. */
export function* exchangeBlocks(entries: Entry[], shown: ReadonlySet<string>): Generator<Block> {
  for (const { file, recording } of entries) {
    if (recording.kind === "tool") yield { ...executionBlock(recording), file };
    else {
      const contents = fetchesOneOf(shown, recording) ? { asked: [], answered: [] } : contentsOf(recording);
      yield { kind: "exchange", file, label: routeLabel(recording.request), ...contents };
    }
  }
}
