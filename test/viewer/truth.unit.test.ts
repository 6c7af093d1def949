// The page's data says what the tests, the terminal and the files say.
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { AgentRolloutProcessor } from "../../src/evals/index.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { capturedName } from "../../src/store/names.ts";
import { viewerRoutes } from "../../src/viewer/routes.ts";
import { calls, responseFor, says } from "../support/replies.ts";
import { API_KEY, proxy, temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";
import { evaluateIn, INVALID, orders } from "./evaluated.ts";
import { scriptedSession } from "./recorded.ts";

function viewerOf(root, secrets = new Secrets({}, [])) {
  const app = viewerRoutes({ dir: join(root, "recordings") }, secrets, undefined, join(root, "eval-results"));
  return async (route, query) => {
    const search = new URLSearchParams({ evaluation: "refunds", ...query });
    return (await app.request(`/_respool/viewer/${route}?${search}`)).json();
  };
}

const keysIn = ({ rows }) => rows.map(({ key }) => key);

describe("results", () => {
  test.for([
    ["a missing dataset", { inputRows: undefined, inputDataset: ["absent.jsonl"] }, /absent\.jsonl/],
    ["a bad option", { numRuns: 0 }, /numRuns/],
  ])("a run that fails early, on %s, leaves no pass and keeps the scores", async ([, options, cause]) => {
    const [root, plan] = [temporaryDir(), { models: ["a"], scoreOf: () => 1 }];
    const get = viewerOf(root);
    await evaluateIn(root, plan);
    await evaluateIn(root, { ...plan, ...options });

    const { passed, unfinished, failures, models } = await get("leaderboard");
    expect([passed, unfinished, models[0].winRate]).toEqual([false, true, 1]);
    expect(failures.at(-1)).toMatch(cause);
    expect(readFileSync(join(root, "eval-results/refunds/leaderboard.md"), "utf8")).toContain(": failed");

    await evaluateIn(root, plan);
    expect((await get("evaluations")).evaluations).toMatchObject([{ passed: true }]);
  });

  test("a run that is under way, and may be killed, shows no pass", async () => {
    const root = temporaryDir();
    await evaluateIn(root, { models: ["a"], scoreOf: () => 1 });
    const seen = new Set();
    const scoreOf = () => {
      seen.add(JSON.parse(readFileSync(join(root, "eval-results/refunds/leaderboard.json"), "utf8")).passed);
      return 1;
    };
    await evaluateIn(root, { models: ["a"], scoreOf });
    expect([...seen]).toEqual([false]);
  });

  test("a row is found by its id or its text, a link finds its page, and a filter can look at one model", async () => {
    const root = temporaryDir();
    const scoreOf = (model, order) => Number(order % (model === "a" ? 100 : 50) !== 0);
    await evaluateIn(root, { models: ["a", "b"], rows: 250, scoreOf });
    const get = viewerOf(root);

    expect(keysIn(await get("grid", { find: "order-249" }))).toEqual(["order-249"]);
    expect(keysIn(await get("grid", { find: '"order 231 came"' }))).toEqual(["order-231"]);
    expect(await get("grid", { row: "order-230" })).toMatchObject({ offset: 200 });
    const losses = await get("grid", { filter: "losses", only: "a", row: "order-7" });
    expect(keysIn(losses)).toEqual(["order-0", "order-7", "order-100", "order-200"]);
    expect([losses.counts.losses, losses.rows[1].isOutside]).toEqual([3, true]);
  });

  test("one invalid run of three is in the Invalid tab, and a mean of exactly 0.5 is no flip", async () => {
    const [root, plan] = [temporaryDir(), { models: ["a"], numRuns: 3, baseline: true }];
    await evaluateIn(root, { ...plan, scoreOf: () => 1 });
    // Added as floats, the first three come to just under 1.5.
    const runs = [
      [0.6, 0.7, 0.2],
      [1, INVALID, 1],
      [0, 0, 1],
    ];
    const { models } = await evaluateIn(root, {
      ...plan,
      scoreOf: (_, order, run) => runs[order]?.[run - 1] ?? 1,
    });
    const get = viewerOf(root);

    const invalid = await get("grid", { filter: "invalid" });
    expect([keysIn(invalid), invalid.columns[0].count]).toEqual([["order-1"], models[0].invalid]);
    expect(models[0].versusBaseline.flips).toMatchObject([{ row: "order-2" }]);
    for (const filter of ["flips", "losses"])
      expect(keysIn(await get("grid", { filter }))).toEqual(["order-2"]);
  });

  test("a cell shows the instructions that its model got, and a row is named by the user's question", async () => {
    const root = temporaryDir();
    const [row] = orders(1);
    const call = { id: "c1", type: "function", function: { name: "lookup", arguments: "{}" } };
    const messages = [
      { role: "system", content: "Be brief." },
      ...row.messages,
      { role: "assistant", content: "", tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: '{"late":true}' },
    ];
    const models = ["a", { model: "b", instructions: "Be kind." }];
    await evaluateIn(root, { models, inputRows: [{ ...row, messages }], scoreOf: () => 1 });
    const get = viewerOf(root);

    const promptOf = async (model) => (await get("cell", { row: "order-0", model })).conversation[0].text;
    expect([await promptOf("a"), await promptOf("b")]).toEqual(["Be brief.", "Be kind."]);
    expect((await get("grid")).rows[0].question).toBe(row.messages[0].content);
  });

  test("an agent's cell has its whole loop as the answer, and none of the captured one if its rollout failed", async () => {
    const [root, [row]] = [temporaryDir(), orders(1)];
    const call = { id: "c1", type: "function", function: { name: "lookup", arguments: "{}" } };
    const captured = [
      { role: "assistant", content: "", tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: "late" },
      { role: "assistant", content: "Captured." },
    ];
    const tools = [{ type: "function", function: { name: "lookup" } }];
    const { url: baseURL } = await upstream(({ body, response }) => {
      if (body.model === "refused") return sendError(response, 403);
      return body.messages.length === 1 ? [calls("lookup")] : "Refunded.";
    });
    await evaluateIn(root, {
      models: ["agent", "refused"].map((model) => ({ model, baseURL, apiKey: API_KEY })),
      inputRows: [{ ...row, tools, messages: [...row.messages, ...captured] }],
      rolloutProcessor: new AgentRolloutProcessor(),
      scoreOf: () => 1,
    });
    const cellOf = (model) => viewerOf(root)("cell", { row: "order-0", model });

    const conversation = [{ role: "user", text: row.messages[0].content }];
    const answer = "[Tool Call: lookup({})]\n→ late\nRefunded.";
    expect(await cellOf("agent")).toMatchObject({ conversation, runs: [{ answer }] });
    expect(await cellOf("refused")).toMatchObject({ conversation, runs: [{ answer: "", score: null }] });
  });

  test("a secret that becomes known leaves the rows that were read, and the evaluation's id", async () => {
    const [root, secrets, secret] = [temporaryDir(), new Secrets({}, []), "Correct_Horse_Battery_Staple"];
    const scoreOf = () => ({ score: 1, reason: `It used ${secret}` });
    await evaluateIn(root, { name: `uses ${secret}`, models: ["a"], scoreOf });
    const get = viewerOf(root, secrets);
    const everything = async () => {
      const list = await get("evaluations");
      const query = { evaluation: list.evaluations[0].id, row: "order-0", model: "a" };
      return JSON.stringify([list, await get("leaderboard", query), await get("cell", query)]);
    };
    expect(await everything()).toContain(`It used ${secret}`);

    secrets.declare([secret]);
    expect(await everything()).toContain("It used [redacted]");
    expect(await everything()).not.toMatch(/horse/i);
  });
});

describe("a miss", () => {
  async function missOver(recorded, received, options = {}) {
    const [dir, request] = [temporaryDir(), { model: "gpt-5", input: "Where is order 41?" }];
    const recorder = await proxy({ dir, upstream: (await upstream()).url });
    await (await recorder.post({ ...request, instructions: recorded })).text();
    const strict = await proxy({ dir, ...options });
    await (await strict.post({ ...request, instructions: received })).text();
    return async (query = "") =>
      (await fetch(new URL(`/_respool/viewer/miss?id=1${query}`, strict.url))).json();
  }
  const differenceOver = async (...texts) => (await (await missOver(...texts))()).nearest.differences[0];
  const changedIn = (pieces) => pieces.flatMap(({ text, changed }) => (changed ? text : []));

  test("over a zero-width space has the terminal's note", async () => {
    const { notes } = await differenceOver("Be brief.", "Be\u200b brief.");
    expect(notes).toEqual(["The request has a zero-width space (U+200B) that the recording lacks."]);
  });

  test("over an empty string shows its quotes", async () => {
    expect(changedIn((await differenceOver("Be brief.", "")).received)).toEqual(['""']);
  });

  test("over 200 small changes marks only those", async () => {
    const rules = (word) =>
      Array.from({ length: 200 }, (_, rule) => `Rule ${rule} is ${word} here.`).join("\n");
    const { nearest } = await (await missOver(rules("firm"), rules("loose")))();
    for (const sides of [nearest.differences, nearest.requests])
      expect(changedIn(sides.flatMap(({ received }) => received))).toEqual(Array(200).fill("loose"));
  });

  test("hides a secret that the config has gained, though the marks would cut it up", async () => {
    const folder = temporaryDir();
    writeFiles(folder, { "respool.config.ts": "export default {}" });
    const config = join(folder, "respool.config.ts");
    const miss = await missOver("Say correct horse.", "Say correct zebra battery.", { config });
    expect(JSON.stringify(await miss())).toContain("zebra");

    writeFiles(folder, { "respool.config.ts": 'export default { secrets: ["correct zebra battery"] }' });
    expect(JSON.stringify((await miss()).nearest)).not.toContain("zebra");
  });

  test("of an earlier proxy is not taken for this one's with the same number", async () => {
    expect((await (await missOver("One.", "Two."))("&at=1")).error.message).toContain("This miss is gone");
  });
});

describe("a session", () => {
  test("has a bar for a later read and for a 429, a cost for each call, and names what has no price", async () => {
    const root = temporaryDir();
    const session = scriptedSession(join(root, "recordings"), "default");
    const body = { model: "gpt-5", input: "Think" };
    const [post, done] = [
      { method: "POST", path: "/v1/responses", body },
      responseFor(body, [says("Done.")]),
    ];
    session.exchange(post, jsonResponse(429, { error: { message: "Slow down." } }));
    session.exchange(post, jsonResponse(200, done));
    session.exchange({ method: "GET", path: `/v1/responses/${done.id}` }, jsonResponse(200, done));
    session.turn({ model: "home-made", input: "Other" }, "Yes.");
    const get = viewerOf(root);

    const [{ rows: bars }, total] = [await get("timeline"), await get("session")];
    expect(bars.map(({ file }) => file)).toEqual(session.files);
    expect(bars.map(({ failure }) => failure)).toEqual(["429", undefined, undefined, undefined]);
    expect(total).toMatchObject({ unpriced: 1, unpricedModels: ["home-made"] });
    expect(bars.flatMap(({ costUsd }) => costUsd ?? [])).toEqual([expect.closeTo(total.costUsd, 10)]);
  });

  test("opens a captured call, whose name has no key", async () => {
    const root = temporaryDir();
    const session = scriptedSession(join(root, "recordings"), "default");
    session.turn({ input: "Hello" }, "Captured.");
    const file = capturedName(Date.now());
    renameSync(join(session.folder, session.files[0]), join(session.folder, file));

    expect((await viewerOf(root)("recording", { file })).reply).toContain("Captured.");
  });

  test("says what a trace lacked", async () => {
    const root = temporaryDir();
    const session = scriptedSession(join(root, "recordings"), "default");
    session.turn({ input: "Hello" }, "Hello.");
    const traced = { format: "openinference", lacks: ["tools"] };
    session.edit(0, (text) => JSON.stringify({ ...JSON.parse(text), traced }));
    const get = viewerOf(root);

    const said = "from a trace (openinference); without the definitions of the tools that were called";
    expect((await get("steps")).rows.at(-1).traced).toBe(said);
    expect((await get("recording", { file: session.files[0] })).traced).toBe(said);
  });

  test.for([
    ["can't", 1],
    ["it’s", 1],
    ["“late order”", 1],
    ["“order late”", 0],
    ["warehouse", 1],
    ["function", 0],
  ])("is searched for %s", async ([q, total]) => {
    const root = temporaryDir();
    const tools = [{ type: "function", name: "lookup", description: "Asks the warehouse." }];
    scriptedSession(join(root, "recordings"), "default").turn(
      { tools, input: "It's a late order." },
      "I can’t.",
    );
    expect(await viewerOf(root)("sessions", { q })).toMatchObject({ total });
  });
});
