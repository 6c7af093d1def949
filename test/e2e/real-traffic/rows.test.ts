import { isDeepStrictEqual } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { dialectOf } from "../../../src/dialects/index.ts";
import {
  EvaluationRow,
  multiTurnAssistantToGroundTruth,
  OpenAIResponsesAdapter,
  SingleTurnRolloutProcessor,
  toEvaluationRows,
} from "../../../src/evals/index.ts";
import { fileName } from "../../../src/store/names.ts";
import { Store } from "../../../src/store/store.ts";
import { cassetteSession } from "../../support/real-traffic/cassette-session.ts";
import { loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, temporaryDir } from "../../support/setting.ts";

const list = (value) => (Array.isArray(value) ? value : []);
const textIn = (content) =>
  typeof content === "string"
    ? content
    : list(content)
        .map((part) => part.text ?? "")
        .join("");

/** The calls, results and answers of one exchange, read from the wire and not from the transcript. */
function factsOf({ request, response }) {
  if (
    !/^\/v1\/(responses|chat\/completions)/.test(request.path) ||
    /input_(tokens|items)|compact/.test(request.path)
  )
    return [];
  const reply = dialectOf(request).reader.fold(response) ?? {};
  if (["queued", "in_progress"].includes(reply.status)) return [];
  const results = [
    ...list(request.body?.input)
      .filter(({ type }) => type === "function_call_output")
      .map(({ output }) => output),
    ...list(request.body?.messages)
      .filter(({ role }) => role === "tool")
      .map(({ content }) => content),
  ];
  const messages = list(reply.choices).map(({ message }) => message);
  return [
    ...results.map((result) => ["result", textIn(result)]),
    ...list(reply.output).flatMap((item) => {
      if (item.type === "message") return [["answer", textIn(item.content)]];
      if (item.type === "reasoning")
        return item.content?.length ? [] : item.summary.map(({ text }) => ["thought", text]);
      if (!item.type.endsWith("_call")) return [];
      const own = typeof item.output === "string" ? [["result", item.output]] : [];
      return [["call", item.call_id ?? item.id], ...own];
    }),
    ...messages.map(({ content }) => ["answer", content]),
    ...messages.flatMap(({ tool_calls }) => list(tool_calls).map(({ id }) => ["call", id])),
  ].filter(([, text]) => text);
}

const HOLDS = {
  answer: (message, text) => message.role === "assistant" && message.content.includes(text),
  thought: (message, text) => message.reasoning_content?.includes(text),
  result: (message, text) => message.role === "tool" && textIn(message.content).includes(text),
  call: (message, id) => message.tool_calls?.some((call) => call.id === id),
};

function isStoredWhole({ turns, unresolved }) {
  const { api, status, params, entry } = turns.at(-1) ?? {};
  const isStored = params?.store !== false && entry?.recording.request.method === "POST";
  return api === "responses" && status === "completed" && isStored && unresolved.length === 0;
}

/** The API holds only what the last request sent or pointed at, and recordings hold what each response said. */
const API_KNOWS_LESS = {
  "the response was deleted": ["dotnet--can-delete-response", "dotnet--can-delete-response-async"],
  "the conversation was deleted": [
    "dotnet--response-using-conversations",
    "dotnet--response-using-conversations-async",
    "pydantic--conversation-id-tool-call-continuation",
  ],
  "the history was compacted": [
    "pydantic--compact-messages",
    "pydantic--compact-with-auto-previous-response-id-chain",
  ],
  "the client sent the history back with parts left out or rewritten": [
    "openinference--responses-input-typed-reasoning-item",
    "pydantic--code-execution-return-image",
    "pydantic--hosted-tool-search-stateless-continuation",
    "pydantic--hosted-tool-search-stateless-continuation-without-8595e",
    "pydantic--model-mcp-server-tool",
    "pydantic--native-tool-search-with-deferred-capability",
    "pydantic--native-tool-search-with-deferred-capability-gpt-5-6-sol",
    "pydantic--thinking-with-code-execution-tool",
  ],
};

describe.skipIf(!trafficDir)("real conversations as rows", () => {
  let sessions = [];
  beforeAll(async () => {
    sessions = await Promise.all(loadCassettes().map(cassetteSession));
  });

  test("every row is valid, and no call, result, answer or reasoning summary is lost", () => {
    const lost = [];
    let checked = 0;
    for (const session of sessions) {
      const rows = toEvaluationRows(session);
      for (const row of [...rows, ...multiTurnAssistantToGroundTruth(rows)]) EvaluationRow.parse(row);
      expect(new Set(rows.map((row) => row.input_metadata.row_id)).size).toBe(session.conversations.length);
      const messages = rows.flatMap((row) => row.messages);
      for (const [kind, text] of session.entries.flatMap(({ recording }) => factsOf(recording))) {
        checked++;
        if (!messages.some((message) => HOLDS[kind](message, text)))
          lost.push(`${session.name}: ${kind} ${text.slice(0, 60)}`);
      }
    }
    expect(lost).toEqual([]);
    expect(checked).toBeGreaterThan(1000);
  });

  test("each tool message follows the assistant message that made its call", () => {
    const astray = sessions.filter((session) =>
      toEvaluationRows(session).some(({ messages, input_metadata }) => {
        if (input_metadata.session_data.unresolved) return false;
        return messages.some(({ role, tool_call_id }, index) => {
          const caller = messages.slice(0, index).findLast((message) => message.role !== "tool");
          return role === "tool" && !caller?.tool_calls?.some(({ id }) => id === tool_call_id);
        });
      }),
    );
    expect(astray.map(({ name }) => name)).toEqual([]);
  });

  test("a row keeps its request's JSON schema, and the rows that no rollout could answer are known", () => {
    const counts = { formats: 0, callRows: 0, leftOut: 0 };
    for (const session of sessions) {
      const rows = toEvaluationRows(session);
      for (const [index, { turns }] of session.conversations.entries()) {
        const { text, response_format } = turns.findLast(({ api }) => api !== "compact")?.params ?? {};
        const schema = text?.format?.schema ?? response_format?.json_schema?.schema;
        if (!schema) continue;
        counts.formats++;
        const kept = rows[index].input_metadata.completion_params.response_format.json_schema.schema;
        expect(Object.keys(kept.properties ?? {}), session.name).toEqual(
          Object.keys(schema.properties ?? {}),
        );
      }
      for (const row of multiTurnAssistantToGroundTruth(rows)) {
        if (row.ground_truth.includes("[Tool Call: ")) counts.callRows++;
        if (new SingleTurnRolloutProcessor().taskOf(row).missingTool) counts.leftOut++;
      }
    }
    expect(counts.formats).toBeGreaterThan(50);
    expect(counts.leftOut).toBeGreaterThan(40);
    expect(counts.leftOut).toBeLessThan(counts.callRows / 2);
  });

  test("the adapter, through a strict proxy, gives the same messages", { timeout: 300_000 }, async () => {
    const dir = temporaryDir();
    for (const [number, { entries }] of sessions.entries()) {
      const store = new Store(dir).session(`cassette-${number}`);
      for (const [index, { recording }] of entries.entries())
        store.replace(fileName(`call.${String(index).padStart(20, "0")}`, 1), recording);
    }
    const { url } = await proxy({ dir });

    const differing = [];
    let same = 0;
    for (const [number, session] of sessions.entries()) {
      const adapter = new OpenAIResponsesAdapter({ baseURL: url.replace("/v1", `/s/cassette-${number}/v1`) });
      const conversations = session.conversations.filter(isStoredWhole);
      for (const row of toEvaluationRows({ ...session, conversations })) {
        const responseIds = [row.input_metadata.session_data.response_id];
        const [fetched] = await adapter.getEvaluationRows({ responseIds }).catch(() => []);
        const essence = (each) => [each?.messages, each?.tools, each?.input_metadata.completion_params];
        if (isDeepStrictEqual(essence(fetched), essence(row))) same++;
        else differing.push(session.name);
      }
    }
    expect(differing.sort()).toEqual(Object.values(API_KNOWS_LESS).flat().sort());
    expect(same).toBeGreaterThan(500);
  });
});
