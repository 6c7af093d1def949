import { HarnessRunSchema, toolCalls } from "@vitest-evals/core";
import { beforeAll, describe, expect, test } from "vitest";
import { toHarnessRun } from "../../../src/harness/index.ts";
import { cassetteSession } from "../../support/real-traffic/cassette-session.ts";
import { loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";

function parsed(text) {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}

const valuesOf = ({ body }) =>
  parsed(body).concat(
    (body ?? "").split(/\r?\n/).flatMap((line) => (line.startsWith("data:") ? parsed(line.slice(5)) : [])),
  );

function* objectsIn(value) {
  if (typeof value !== "object" || value === null) return;
  yield value;
  for (const inner of Object.values(value)) yield* objectsIn(inner);
}

const ASKS_A_MODEL = /^\/v1\/(responses(\/compact)?|chat\/completions)(\?|$)/;
const isCall = (item) => /_call$/.test(item.type) || (item.type === "function" && item.id && item.function);
const isResult = (item) => /_call_output$|^tool_search_output$/.test(item.type) || item.role === "tool";

/** Counts by ids alone, from the cassette's text, with none of the code under test. */
function census({ exchanges }) {
  const [made, sent, results, callIds] = [new Set(), new Set(), new Set(), new Map()];
  let [turns, tokens] = [0, new Map()];
  for (const { request, response } of exchanges) {
    const asks = request.method === "POST" && ASKS_A_MODEL.test(request.path);
    if (asks) turns++;
    if (!asks && !/^\/v1\/responses\/resp_\w+(\?|$)/.test(request.path)) continue;
    for (const item of objectsIn(valuesOf(response))) {
      if (isCall(item)) made.add(item.call_id ?? item.id);
      if (isCall(item)) callIds.set(item.id, item.call_id ?? item.id);
      if (isResult(item)) results.add(item.call_id ?? item.id);
      if (item.usage?.total_tokens) tokens.set(item.id, item.usage.total_tokens);
    }
    const [body] = valuesOf(request);
    for (const item of objectsIn(body?.input ?? body?.messages)) {
      const id = item.call_id ?? item.tool_call_id ?? item.id;
      // One client strips every id from the tool search that it sends back, which was counted as it came.
      if (!id) continue;
      if (isCall(item) && !made.has(callIds.get(id) ?? id)) sent.add(id);
      if (isResult(item)) results.add(callIds.get(id) ?? id);
    }
  }
  const totalTokens = [...tokens.values()].reduce((sum, count) => sum + count, 0);
  return { made: [...made].sort(), sent: [...sent].sort(), results: results.size, turns, totalTokens };
}

describe.skipIf(!trafficDir)("real traffic (needs RESPOOL_TRAFFIC)", () => {
  let all = [];
  beforeAll(async () => {
    all = await Promise.all(
      loadCassettes().map(async (cassette) => ({
        name: cassette.name,
        counted: census(cassette),
        session: await cassetteSession(cassette),
      })),
    );
  });

  test("every conversation yields a transcript, with no turn, call or result lost or doubled", () => {
    for (const { name, counted, session } of all) {
      const once = (field) => [
        ...new Set(session.conversations.flatMap((conversation) => conversation[field])),
      ];
      const items = once("items");
      const callsFrom = (origin) =>
        items
          .filter((item) => item.kind === "call" && item.origin === origin)
          .map(({ callId }) => callId)
          .sort();
      const turns = once("turns");
      const found = {
        made: callsFrom("output"),
        sent: callsFrom("input"),
        results: items.filter(({ kind }) => kind === "result").length,
        turns: turns.filter(({ entry, choice }) => entry.recording.request.method === "POST" && !choice)
          .length,
        totalTokens: turns.reduce((sum, { usage }) => sum + (usage?.totalTokens ?? 0), 0),
      };
      expect.soft(found, name).toEqual(counted);
      for (const conversation of session.conversations) {
        const paired = conversation.toolCalls.flatMap(({ result }) => result ?? []);
        expect
          .soft(new Set(paired), name)
          .toEqual(new Set(conversation.items.filter(({ kind }) => kind === "result")));
      }
    }
    expect(all.flatMap(({ counted }) => counted.made).length).toBeGreaterThan(400);
  });

  test("every conversation's HarnessRun passes vitest-evals' schema, with every call in it", () => {
    for (const { name, counted, session } of all) {
      const run = toHarnessRun(session);
      expect.soft(HarnessRunSchema.safeParse(run).error, name).toBeUndefined();
      expect
        .soft(toolCalls(run).filter((call) => call.name !== "mcp_approval_request").length, name)
        .toBe(counted.made.length + counted.sent.length);
      expect.soft(run.usage.totalTokens, name).toBe(counted.totalTokens || undefined);
    }
  });
});
