// Recordings that are no part of a conversation: embeddings, uploads, other hosts, tools that no model called.

import { type Exchange, routeLabel } from "../core/exchange.js";
import { type Json, mapStrings } from "../core/json.js";
import { spelled } from "../core/json-spelling.js";
import type { Entry, ToolRecording } from "../core/recording.js";
import type { Session } from "../core/turn.js";
import { dialectOf, linksOf, readTurn } from "../dialects/index.js";
import { failureOf } from "../dialects/mcp/execution.js";
import { valueContent } from "./content.js";
import { withoutBlobs } from "./shown-json.js";
import type { Block, Content, ExchangeBlock, ToolBlock } from "./wire.js";

/** Tells the calls that only fetch the reply to one of the session's turns, such as polls. */
export function fetchesOfTurns({ conversations }: Session): (entry: Entry) => boolean {
  const shown = new Set(
    conversations.flatMap(({ turns }) => turns.flatMap(({ responseId }) => responseId ?? [])),
  );
  return ({ recording }) => shown.has(linksOf(recording).read ?? "");
}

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
  const texts: string[] = [];
  mapStrings(body ?? null, (text, field) => {
    if (text && prose.test(field)) texts.push(withoutBlobs(text));
    return text;
  });
  return texts.length > 0 ? [{ type: "text", text: texts.join("\n\n") }] : [];
}

function contentsOf({ request, response }: Exchange): Omit<ExchangeBlock, "kind" | "label"> {
  const dialect = dialectOf(request);
  const { prose, keysAreData } = dialect.fields;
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
  if (status < 400) return { asked, answered: proseIn(dialect.fold(response), prose) };
  const { error } = readTurn({ request, response }).turn;
  return { asked, answered: [], problem: `failed (${status})${error ? `: ${error.message}` : ""}` };
}

export function* exchangeBlocks(session: Session, entries: Entry[]): Generator<Block> {
  const fetchesTurn = fetchesOfTurns(session);
  for (const entry of entries) {
    const { file, recording } = entry;
    if (recording.kind === "tool") yield { ...executionBlock(recording), file };
    else {
      const contents = fetchesTurn(entry) ? { asked: [], answered: [] } : contentsOf(recording);
      yield { kind: "exchange", file, label: routeLabel(recording.request), ...contents };
    }
  }
}
