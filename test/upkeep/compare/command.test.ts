import { join } from "node:path";
import OpenAI from "openai";
import { expect, test, vi } from "vitest";
import { CLI, respool, startNode, testWithSignals } from "../../support/cli.ts";
import { calls, eventsFor, frameOf, newId, reasons, responseFor, says } from "../../support/replies.ts";
import { API_KEY, everythingIn, proxy, temporaryDir, upstream, writeFiles } from "../../support/setting.ts";
import { sendError, sendFrames, sendJson } from "../../support/upstream.ts";

const model = "old";

/** Records what `app` does in the session `shop/test`, and starts the upstream that `compare` will call. */
async function setting({ app, before: recordedScript, now: liveScript, ...options }) {
  const cwd = temporaryDir();
  const dir = join(cwd, "recordings");
  const recorder = await proxy({
    dir,
    session: "shop/test",
    upstream: (await upstream(recordedScript)).url,
    ...options,
  });
  await app(recorder.openai, recorder);
  await recorder.close();
  const live = await upstream(liveScript);
  const args = (flags) => ["compare", "--upstream", live.url, ...flags];
  const how = (env) => ({ cwd, env: { OPENAI_API_KEY: API_KEY, ...env } });
  const compare = (flags, env) => respool(args(flags), how(env));
  const report = async (flags = [], env) => {
    const { stdout, ...rest } = await compare(["--json", "--concurrency", "1", ...flags], env);
    return { ...rest, ...JSON.parse(stdout) };
  };
  return { cwd, dir, live, compare, report, start: (flags) => startNode([CLI, ...args(flags)], how()) };
}

const asking =
  (...inputs) =>
  async (openai) => {
    for (const input of inputs) await openai.responses.create({ model, input });
  };

test("it says how many calls it will make, then what changed in each, and leaves the recordings alone", async () => {
  const answers =
    (script) =>
    ({ body }) =>
      script[body.input ?? "chat"];
  const { dir, live, compare } = await setting({
    app: async (openai, { post }) => {
      await asking("same", "tool")(openai);
      await openai.responses.create({ model, input: "json", text: { format: { type: "json_object" } } });
      await (await post({ model, input: "stream", stream: true })).text();
      const messages = [{ role: "user", content: "Hi" }];
      await (
        await post({ model, messages, stream: true, store: true }, { path: "/chat/completions" })
      ).text();
    },
    before: answers({
      same: "Hi",
      tool: calls("refund"),
      json: '{"n":1}',
      stream: "Yes",
      chat: calls("find", { id: 4 }),
    }),
    now: answers({
      same: "Hi",
      tool: calls("escalate"),
      json: '{"n":2}',
      stream: "No\u001b[2J",
      chat: calls("find", { id: 5 }),
    }),
  });
  const before = everythingIn(dir);
  const { code, stdout, stderr } = await compare(["shop", "--model", "new"]);
  expect(code).toBe(0);
  expect(stderr).toMatch(/^respool: 5 live calls from 1 session to http:\S+, with model new\./);
  expect(stderr.match(/\[\d\/5\]/g)).toEqual(["[1/5]", "[2/5]", "[3/5]", "[4/5]", "[5/5]"]);
  expect(stdout).toMatch(
    /same\.\w+\.json: same\n.*\n {2}model old → new; tokens \d+ → \d+; latency .+ → [\d.]+ s/,
  );
  expect(stdout).toContain("tools: refund → escalate");
  expect(stdout).toContain("output $.n:\n    recorded: 1\n    live:     2");
  expect(stdout).toContain("arguments find.id:\n    recorded: 4\n    live:     5");
  expect(stdout).toContain('live:     "No\\u001b[2J"');
  expect(stdout).toContain(
    "5 calls: 1 same, 4 changed (tools in 1, arguments in 1, output in 1, text in 1), 0 failed",
  );
  expect(live.requests.map(({ body, headers }) => [body.model, body.store, headers.authorization])).toEqual(
    Array(5).fill(["new", false, `Bearer ${API_KEY}`]),
  );
  expect(everythingIn(dir)).toBe(before);
});

test("nothing is sent on a dry run, in CI, without a key or with a wrong name", async () => {
  const { live, compare } = await setting({ app: asking("one", "two") });
  const [dry, ci, keyless, unknown, badFlag] = await Promise.all([
    compare(["--dry-run"], { CI: "1", OPENAI_API_KEY: "" }),
    compare([], { CI: "1" }),
    compare([], { OPENAI_API_KEY: "" }),
    compare(["shop/test", "sho"]),
    compare(["--concurrency", "0"]),
  ]);
  expect([dry.code, dry.stdout.match(/: planned/g).length]).toEqual([0, 2]);
  expect(dry.stderr).toContain("2 live calls");
  expect(ci).toMatchObject({ code: 1, stderr: expect.stringContaining("Add --mode auto") });
  expect(keyless).toMatchObject({ code: 1, stderr: expect.stringContaining("set OPENAI_API_KEY") });
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('There is no session "sho"') });
  expect(badFlag).toMatchObject({ code: 1, stderr: expect.stringContaining("--concurrency") });
  expect(live.requests).toEqual([]);
});

test("chained turns get their recorded history inlined, and nothing but generation is sent", async () => {
  const before = ({ method, path, body, response }) => {
    if (path === "/v1/conversations") return sendJson(response, { id: newId("conv") });
    if (body.background) return sendJson(response, { id: "resp_bg", status: "queued", output: [] });
    if (method === "GET") return sendJson(response, { ...responseFor({}, [says("Late")]), id: "resp_bg" });
    if (path !== "/v1/responses") return sendJson(response, { data: [] });
    if (body.input === "refused") return sendError(response, 400);
    return [reasons("Hm"), says(`Re: ${typeof body.input === "string" ? body.input : "reference"}`)];
  };
  const app = async (openai) => {
    const ask = (input, more) => openai.responses.create({ model, input, ...more });
    const first = await ask("a");
    await ask("b", { previous_response_id: first.id });
    await ask([{ type: "item_reference", id: first.output[1].id }]);
    const { id } = await openai.conversations.create({ items: [{ role: "user", content: "start" }] });
    await ask("c", { conversation: id });
    await ask("d", { conversation: { id } });
    await ask("e", { previous_response_id: "resp_elsewhere" });
    await ask("f", { background: true });
    await openai.responses.retrieve("resp_bg");
    await ask("g", { conversation: "conv_elsewhere" });
    await ask("h", { tools: [{ type: "mcp", server_label: "shop" }] });
    await ask("refused").catch(() => {});
    await openai.conversations.delete(id);
  };
  const { live, report } = await setting({ app, before });
  const { calls: compared, skipped } = await report(["--model", "new"]);

  const textsOf = ({ body: { input } }) =>
    typeof input === "string" ? input : input.map(({ content }) => content[0].text ?? content).join("|");
  expect(live.requests.map(textsOf)).toEqual([
    "a",
    "a|Re: a|b",
    "Re: a",
    "start|c",
    "start|c|Re: c|d",
    "e",
    "f",
  ]);
  expect(live.requests.map(({ body }) => body.previous_response_id).filter(Boolean)).toEqual([
    "resp_elsewhere",
  ]);
  expect(JSON.stringify(live.requests.map(({ body }) => body))).not.toMatch(/conv_|rs_|background/);
  expect(new Set(live.requests.map(({ method, path }) => `${method} ${path}`))).toEqual(
    new Set(["POST /v1/responses"]),
  );
  expect(compared[1].notes).toEqual(["history inlined from the recordings", "earlier reasoning left out"]);
  expect(compared[6].recorded.text).toBe("Late");
  expect(skipped.map(({ reason }) => reason)).toEqual([
    "notGeneration",
    "notGeneration",
    "noHistory",
    "remoteTools",
    "noAnswer",
    "notGeneration",
  ]);
});

test("the same model gets its encrypted reasoning back, unless the upstream cannot read it", async () => {
  const reasoning = reasons("Hm");
  const { live, report } = await setting({
    app: asking([reasoning, says("Earlier"), { role: "user", content: "Go on" }]),
    now: ({ number, response }) =>
      number === 1 ? sendJson(response, { error: { code: "invalid_encrypted_content" } }, 400) : "Answer 1",
  });
  expect(await report()).toMatchObject({
    code: 0,
    same: 1,
    calls: [{ notes: ["earlier reasoning left out"] }],
  });
  expect(live.requests[0].body.input[0]).toEqual(reasoning);
  expect(live.requests[1].body.input.map(({ id }) => id)).toEqual([undefined, undefined]);
});

test("OpenAI's key never goes to a named upstream, nor one provider's model to another", async () => {
  const other = await upstream();
  const upstreams = { "my-llm": other.url };
  const { cwd, live, report } = await setting({
    upstreams,
    app: async (openai, { url }) => {
      await asking("first")(openai);
      await asking("second")(new OpenAI({ baseURL: url.replace("/v1", "/u/my-llm/v1"), apiKey: "x" }));
    },
  });
  writeFiles(cwd, { "respool.config.mjs": `export default ${JSON.stringify({ upstreams })}` });
  const seenBy = ({ requests }) => requests.map(({ body, headers }) => [body.model, headers.authorization]);
  other.requests.length = 0;
  await report([], { OPENAI_ORG_ID: "org-1" });
  expect((await report(["--model", "new"])).skipped).toMatchObject([{ reason: "otherProvider" }]);
  await report(["--provider", "my-llm", "--model", "theirs"], { RESPOOL_API_KEY_MY_LLM: "their-key" });
  expect(seenBy(other)).toEqual([
    ["old", undefined],
    ["theirs", "Bearer their-key"],
  ]);
  expect(seenBy(live).map(([name]) => name)).toEqual(["old", "new"]);
  expect([live, other].map(({ requests }) => requests[0].headers["openai-organization"])).toEqual([
    "org-1",
    undefined,
  ]);
});

test("live replies are sanitized like recordings, and --fail-on turns a change into an exit code", async () => {
  const { cwd, live, report } = await setting({
    secrets: [/acme-\d+/],
    app: asking("Use acme-1", "Call"),
    before: ({ number }) => (number === 1 ? "Used acme-1" : calls("a")),
    now: ({ number }) => (number === 1 ? "Used acme-2" : calls("b")),
  });
  writeFiles(cwd, { "respool.config.mjs": "export default { secrets: [/acme-\\d+/] }" });
  expect(await report(["--fail-on", "text,tools", "--mode", "auto"], { CI: "1" })).toMatchObject({
    code: 1,
    calls: [{ result: "same", notes: ["sent with [redacted] in place of a secret"] }, { result: "changed" }],
  });
  expect(live.requests[0].body.input).toBe("Use [redacted]");
});

test("a secret that was declared after recording is neither shown nor sent, also in a chain's history", async () => {
  const { cwd, live, compare } = await setting({
    async app(openai) {
      const { id } = await openai.responses.create({ model, input: "Use acme-1" });
      await openai.responses.create({ model, input: "Again", previous_response_id: id });
    },
    before: () => "Used acme-1",
    now: () => "No",
  });
  writeFiles(cwd, { "respool.config.mjs": "export default { secrets: [/acme-\\d+/] }" });
  const { stdout, stderr } = await compare([]);
  expect(stdout).toContain("Used [redacted]");
  const sent = live.requests.map(({ body }) => JSON.stringify(body));
  expect(sent).toEqual(Array(2).fill(expect.stringContaining("Use [redacted]")));
  expect(stdout + stderr + sent).not.toContain("acme-1");
});

test.each([
  ["before", [/acme-\d+/]],
  ["after", []],
])("an answer with several secrets, declared %s recording, is still the same", async (_, secrets) => {
  const script = ({ body }) => (body.input === "Who?" ? "acme-2 and acme-3" : body.input);
  const app = asking("Use acme-1", "Who?", "Use acme-4");
  const { cwd, report } = await setting({ secrets, app, before: script, now: script });
  writeFiles(cwd, { "respool.config.mjs": "export default { secrets: [/acme-\\d+/] }" });
  expect(await report(["--fail-on", "text"])).toMatchObject({ code: 0, same: 3 });
});

test("a later secret that is a number in a tool's arguments is hidden, and is no change", async () => {
  const script = () => calls("unlock", { pin: 73918462 });
  const { cwd, report } = await setting({ app: asking("Open"), before: script, now: script });
  writeFiles(cwd, { "respool.config.mjs": 'export default { secrets: ["73918462"] }' });
  const result = await report();
  expect(result.same).toBe(1);
  expect(JSON.stringify(result.calls)).toContain("pin");
  expect(JSON.stringify(result)).not.toContain("73918462");
});

test("a failed call is a finding, a 429 is retried, and a 401 stops the sending", async () => {
  const now = ({ number, body, response }) => {
    if (number === 1) return sendJson(response, {}, 429, { "retry-after-ms": "1" });
    if (body.input === "unsupported") return sendError(response, 400, "Unsupported parameter: temperature");
    if (body.input === "cut")
      return sendFrames(response, eventsFor(responseFor(body, [])).slice(0, 1).map(frameOf));
    if (body.input === "denied") return sendError(response, 401, `Incorrect API key: ${API_KEY}`);
    return body.input === "silent" ? undefined : "Answer 1";
  };
  const { live, report } = await setting({
    app: asking("limited", "unsupported", "cut", "silent", "denied", "later"),
    now,
  });
  const result = await report(["--timeout", "2"]);
  expect(result).toMatchObject({ code: 1, same: 1, failed: 5 });
  expect(result.calls.map(({ error }) => error)).toEqual([
    undefined,
    "The upstream answered 400: Unsupported parameter: temperature",
    "The reply broke off (the stream has no terminal event).",
    "No whole answer within 2 s. Raise --timeout.",
    "The upstream answered 401: Incorrect API key: [redacted]",
    "Not sent, since the upstream refused an earlier call with 401. Check OPENAI_API_KEY.",
  ]);
  expect(live.requests).toHaveLength(6);
});

testWithSignals(
  "no more calls are open than --concurrency allows, and Ctrl-C reports those that are done",
  async () => {
    const { live, start } = await setting({
      app: asking("a", "b", "c", "d", "e", "f"),
      now: ({ body }) => (body.input === "a" ? "Answer 1" : undefined),
    });
    const { child, done } = start(["--concurrency", "2"]);
    await vi.waitFor(() => expect(live.requests).toHaveLength(3), { timeout: 30_000 });
    child.kill("SIGINT");
    const { code, stdout, stderr } = await done;
    expect([code, live.requests.length]).toEqual([130, 3]);
    expect(stdout).toContain("1 call: 1 same");
    expect(stderr).toContain("Stopped after 1 of 6.");
  },
);

test("a turn that was recorded on a later day gets the history of that day", async () => {
  const repeatDate = ({ body }) => JSON.stringify(body.input).match(/2026-\d\d-\d\d/)[0];
  const chat =
    (day, ...more) =>
    async (openai) => {
      const { id } = await openai.responses.create({ model, input: `Today is ${day}` });
      for (const input of more) await openai.responses.create({ model, input, previous_response_id: id });
    };
  const rules = { variables: { day: "date" } };
  const { dir, live, report } = await setting({
    app: chat("2026-01-01"),
    before: repeatDate,
    now: repeatDate,
    ...rules,
  });
  const later = await proxy({ dir, session: "shop/test", upstream: live.url, ...rules });
  await chat("2026-02-02", "Which day?")(later.openai);
  await later.close();

  expect(await report(["recordings/shop"])).toMatchObject({ same: 2, changed: 0 });
});

test("it stops at --max-cost-usd, and reports the calls that it paid for", async () => {
  const usage = { input_tokens: 1000, output_tokens: 1000, total_tokens: 2000 };
  const { live, compare } = await setting({
    app: asking("a", "b", "c", "d", "e"),
    now: ({ body, response }) => sendJson(response, { ...responseFor(body, [says("Hi")]), usage }),
  });
  const { code, stdout, stderr } = await compare(["--model", "gpt-4.1", "--max-cost-usd", "0.015"]);
  expect([code, live.requests.length]).toEqual([1, 2]);
  expect(stdout).toContain("2 calls:");
  expect(stderr).toMatch(/spent \$0.02 and 4000 tokens.*Stopped after 2 of 5.*maxCostUsd of \$0.015/s);
});

test("two ids above 2^53 differ, and are printed with all their digits", async () => {
  const refunding = (id) => () => ({ ...calls("refund"), arguments: `{"id":${id}}` });
  const { compare } = await setting({
    app: asking("Refund it"),
    before: refunding("9007199254740992"),
    now: refunding("9007199254740993"),
  });
  const { code, stdout } = await compare(["--fail-on", "arguments"]);
  expect(code).toBe(1);
  expect(stdout).toMatch(/recorded: 9007199254740992\n +live: +9007199254740993\n/);
  expect((await compare(["--json"])).stdout).toContain('"live": 9007199254740993\n');
});
