import { createHash } from "node:crypto";
import { once } from "node:events";
import { cpSync, linkSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { toEvaluationRows } from "../../src/evals/index.ts";
import { loadSession } from "../../src/index.ts";
import { Hider } from "../../src/redaction/personal-data/hider.ts";
import { secretsOf } from "../../src/redaction/secrets.ts";
import { capturedName } from "../../src/store/names.ts";
import { LARGE_SESSION, SessionStore, Store } from "../../src/store/store.ts";
import { openRedacted } from "../../src/transcript/open-redacted.ts";
import { checkSession } from "../../src/upkeep/check/check-session.ts";
import { findTargets } from "../../src/upkeep/check/targets.ts";
import { findMarked } from "../../src/upkeep/prune/removal.ts";
import { rekeySession } from "../../src/upkeep/rekey/rekey-session.ts";
import { connect, httpServer, overHttp } from "../support/mcp/mcp.ts";
import { calls, chunkFramesFor, completionFor, says } from "../support/replies.ts";
import { API_KEY, everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { openStream, sendError } from "../support/upstream.ts";

const capturing = (dir, provider, more) => proxy({ dir, mode: "capture", upstream: provider.url, ...more });
const user = (content) => ({ role: "user", content });
const chat = async ({ openai }, messages, more) =>
  (await openai.chat.completions.create({ model: "gpt-4.1", messages, ...more })).choices[0].message;
const namesIn = (dir, session = "default") => readdirSync(join(dir, session)).sort();
const capturedIn = (dir) => loadSession("default", { dir }).entries.map(({ recording }) => recording);
const dialoguesIn = (dir) =>
  loadSession("default", { dir }).conversations.map(({ items }) => items.map(({ text }) => text).join(" / "));
async function digestOf(chunks) {
  const hash = createHash("sha1");
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest("hex");
}
const control = async ({ url }, route, body) =>
  (
    await fetch(url.replace(/v1$/, `_respool/${route}`), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    })
  ).json();

test.each([
  ["each gets another reply", ({ number }) => `Answer ${number}`],
  ["all get the same reply", () => "Hello"],
])("users who open with Hi on two replicas keep their own conversations when %s", async (_, script) => {
  const [dir, provider] = [temporaryDir(), await upstream(script)];
  const replicas = [await capturing(dir, provider), await capturing(dir, provider)];
  const users = Array.from({ length: 30 }, (_, index) => index);
  const greetings = await Promise.all(users.map((index) => chat(replicas[index % 2], [user("Hi")])));
  const heard = await Promise.all(
    users.map(async (index) => {
      const last = await chat(replicas[(index + 1) % 2], [
        user("Hi"),
        greetings[index],
        user(`I am ${index}`),
      ]);
      return `Hi / ${greetings[index].content} / I am ${index} / ${last.content}`;
    }),
  );
  await Promise.all(replicas.map(({ close }) => close()));
  expect(dialoguesIn(dir).sort()).toEqual(heard.sort());
  expect(readdirSync(dir)).toEqual(["default"]);
  expect(namesIn(dir).filter((name) => /^\d{8}T\d{12}Z-[\da-f]{16}\.json$/.test(name))).toEqual(namesIn(dir));
  expect(namesIn(dir)).toHaveLength(60);
});

test("identical dialogues are told apart by their user, who reaches the rows with the metadata", async () => {
  const [dir, provider] = [temporaryDir(), await upstream(() => "Hello")];
  const started = await capturing(dir, provider);
  const as = (name) => ({ user: name, metadata: { plan: `${name}'s` } });
  const greeting = await chat(started, [user("Hi")], as("ann"));
  await chat(started, [user("Hi")], as("bob"));
  await chat(started, [user("Hi"), greeting, user("I am ann")], as("ann"));
  await started.close();
  const session = loadSession("default", { dir });
  const usersOf = ({ turns }) => turns.map(({ entry }) => entry.recording.request.body.user).join();
  expect(session.conversations.map(usersOf).sort()).toEqual(["ann,ann", "bob"]);
  const rows = toEvaluationRows(session).map(({ input_metadata }) => input_metadata.session_data);
  expect(rows.toSorted((a, b) => a.user.localeCompare(b.user))).toMatchObject([as("ann"), as("bob")]);
});

test("a chain of responses is one conversation after its folders are copied together", async () => {
  const [first, second, provider] = [temporaryDir(), temporaryDir(), await upstream()];
  const [one, other] = [await capturing(first, provider), await capturing(second, provider)];
  const { id } = await one.openai.responses.create({ model: "gpt-4.1", input: "Hi" });
  await other.openai.responses.create({ model: "gpt-4.1", input: "More", previous_response_id: id });
  await Promise.all([one.close(), other.close()]);
  cpSync(second, first, { recursive: true });
  expect(dialoguesIn(first)).toEqual(["Hi / Answer 1 / More / Answer 2"]);
});

test("refusals, a stream that broke off and an unreachable upstream are captured", async () => {
  const provider = await upstream(({ number, body, response }) => {
    if (number < 3) return sendError(response, [429, 500][number - 1]);
    openStream(response);
    const frames = chunkFramesFor(completionFor(body, [says("A long answer that never ends")]));
    response.write(frames.slice(0, 3).join(""), () => response.destroy());
  });
  const dir = temporaryDir();
  const started = await capturing(dir, provider);
  const ask = (content) =>
    started.post(
      { model: "gpt-4.1", messages: [user(content)], stream: true },
      { path: "/chat/completions" },
    );
  expect([(await ask("a")).status, (await ask("b")).status]).toEqual([429, 500]);
  await expect((await ask("c")).text()).rejects.toThrow();
  await provider.close();
  expect([(await ask("d")).status, (await ask("e")).status]).toEqual([502, 502]);
  expect((await started.close()).problems).toEqual([]);
  expect(capturedIn(dir).map(({ response }) => response.status)).toEqual([429, 500, 200, 502, 502]);
  const statuses = toEvaluationRows(loadSession("default", { dir })).map((row) => row.rollout_status.code);
  expect(statuses).not.toContain(100);
  expect(started.logs).toHaveLength(1);
});

test("a folder that cannot be written fails no call, is logged once, and captures again when it is mended", async () => {
  const [dir, provider] = [temporaryDir(), await upstream()];
  writeFileSync(join(dir, "default"), "");
  const started = await capturing(dir, provider);
  for (const number of [1, 2, 3])
    expect((await chat(started, [user("Hi")])).content).toBe(`Answer ${number}`);
  const status = async () => (await fetch(started.url.replace(/v1$/, "_respool/health"))).json();
  await vi.waitFor(async () => expect((await status()).counts.uncaptured).toBe(3), 5000);
  rmSync(join(dir, "default"));
  await chat(started, [user("Hi")]);
  expect(await started.close()).toMatchObject({ counts: { recorded: 1, uncaptured: 3 }, problems: [] });
  expect(started.logs).toEqual([expect.stringMatching(/not captured: Cannot write to/)]);
});

test("a callback that throws fails no call, and what it quotes is not logged", async () => {
  const [dir, provider] = [temporaryDir(), await upstream()];
  const fail = () => {
    throw new Error(`jane@corp.test has ${API_KEY}`);
  };
  const withKey = await capturing(dir, provider, { key: fail });
  const withSanitize = await capturing(dir, provider, { sanitize: fail });
  await Promise.all([withKey, withSanitize].map((started) => chat(started, [user("Hi")])));
  expect((await withKey.close()).counts).toMatchObject({ recorded: 1, failed: 0 });
  expect((await withSanitize.close()).counts).toMatchObject({ recorded: 0, uncaptured: 1, failed: 0 });
  expect(withSanitize.logs.join()).toMatch(/sanitize.*person\d+@example.com has \[redacted/);
});

test("a body that cannot be read reaches the upstream as it came", async () => {
  const provider = await upstream(({ response }) => sendError(response, 418));
  const started = await capturing(temporaryDir(), provider);
  const sent = [
    [`${"[".repeat(300)}${"]".repeat(300)}`, {}],
    ["--b\r\nbroken", { "content-type": "multipart/form-data; boundary=b" }],
    [gzipSync("{}").subarray(0, 12), { "content-encoding": "gzip" }],
  ];
  for (const [body, headers] of sent) {
    expect((await started.post(body, { headers })).status).toBe(418);
    expect(provider.requests.at(-1)).toMatchObject({ bytes: Buffer.from(body), headers });
  }
  expect((await started.close()).problems).toEqual([]);
});

test("a spent budget fails no call, and each call is still counted", async () => {
  const started = await capturing(temporaryDir(), await upstream(), { maxCostUsd: 0 });
  expect((await chat(started, [user("Hi")])).content).toBe("Answer 1");
  expect(await started.close()).toMatchObject({ counts: { recorded: 1 }, problems: [] });
});

test.for(["declared", "chunked"])("a %s body over the size limit reaches the upstream whole", async (how) => {
  const sink = createServer(async (request, response) => response.end(await digestOf(request)));
  await once(sink.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void sink.close());
  const started = await capturing(temporaryDir(), { url: `http://127.0.0.1:${sink.address().port}/v1` });
  const mebibytes = [Buffer.alloc(2 ** 20, "a"), Buffer.alloc(2 ** 20, "b"), Buffer.alloc(2 ** 20, "c")];
  const body = Array(86).fill(mebibytes).flat();
  const headers = how === "declared" ? { "content-length": body.length * 2 ** 20 } : {};
  const sent = Readable.from(body).pipe(request(`${started.url}/files`, { method: "POST", headers }));
  const [reply] = await once(sent, "response");
  expect(await text(reply)).toBe(await digestOf(body));
  expect(await started.close()).toMatchObject({ counts: { uncaptured: 1 }, problems: [] });
});

test("no reply waits for its file, what waits is bounded, and stopping writes it", async () => {
  const [dir, provider] = [temporaryDir(), await upstream()];
  const gate = new AbortController();
  const released = once(gate.signal, "abort");
  const started = await capturing(dir, provider, { sanitize: (recording) => released.then(() => recording) });
  await chat(started, [user("Hi")]);
  await started.post(Buffer.alloc(64 * 1024 * 1024), { path: "/responses" }).then((reply) => reply.text());
  await chat(started, [user("Again")]);
  expect(readdirSync(dir)).toEqual([]);
  const closed = started.close();
  gate.abort();
  expect((await closed).counts).toMatchObject({ recorded: 2, uncaptured: 1 });
  expect(dialoguesIn(dir)).toEqual(["Hi / Answer 1", "Again / Answer 3"]);
});

const PERSONAL = "jane@corp.test, 4111 1111 1111 1111 or +1 415 555 2671";

test("personal data reaches the provider and the app, and no file", async () => {
  const provider = await upstream(() => [
    `You gave ${PERSONAL}`,
    calls("pay", { card: 4111111111111111, to: "4155552671" }),
  ]);
  const dir = temporaryDir();
  const started = await capturing(dir, provider, { session: "default" });
  const request = {
    model: "gpt-4.1",
    input: `${"x ".repeat(65)}${PERSONAL} ${API_KEY}`,
    user: "jane@corp.test",
    metadata: { phone: "4155552671" },
  };
  const streamed = await started.openai.responses.stream(request).finalResponse();
  await chat(started, [user(PERSONAL)]);
  const { ticket } = await control(started, "tools/begin", {
    name: "pay",
    input: { card: 4111111111111111 },
  });
  await control(started, "tools/end", { ticket, output: { receipt: "sent to jane@corp.test" } });
  await started.close();
  expect(streamed.output_text).toBe(`You gave ${PERSONAL}`);
  expect(provider.requests[0].body).toMatchObject(request);
  expect(everythingIn(dir)).not.toMatch(/jane|corp\.|1111 ?1111|555 ?2671|T3stK3y/);
  const [first, , tool] = capturedIn(dir);
  const deltas = first.response.body
    .filter((frame) => frame.includes("output_text.delta"))
    .map((frame) => JSON.parse(frame.split("data: ")[1]).delta);
  expect(deltas.join("")).toBe(new Hider().text(`You gave ${PERSONAL}`));
  expect(tool).toMatchObject({ toolName: "pay", input: { card: +new Hider().text("4111111111111111") } });
});

test("personalData: keep stores the real values, and still no credential", async () => {
  const dir = temporaryDir();
  const started = await capturing(dir, await upstream(), { personalData: "keep" });
  await chat(started, [user(`${PERSONAL} ${API_KEY}`)]);
  await started.close();
  expect(everythingIn(dir)).toContain(`${PERSONAL} [redacted]`);
});

test("an MCP server's calls are captured", async () => {
  const [dir, server] = [temporaryDir(), await httpServer()];
  const started = await proxy({ dir, mode: "capture", mcp: { weather: server.url } });
  const client = await connect(overHttp(started));
  await client.listTools();
  await client.listTools();
  await client.close();
  await started.close();
  expect(capturedIn(dir).map(({ remote }) => remote.method)).toEqual([
    "initialize",
    "tools/list",
    "tools/list",
  ]);
});

test("captured calls never replay, and no run or upkeep touches them", async () => {
  const [dir, provider] = [
    temporaryDir(),
    await upstream(({ number, response }) => (number === 2 ? sendError(response, 400) : `Answer ${number}`)),
  ];
  const session = "staging";
  const started = await capturing(dir, provider, { session });
  await chat(started, [user("Hi")]);
  await chat(started, [user("Refused")]).catch(() => {});
  await started.close();
  const contents = (names) => names.map((name) => readFileSync(join(dir, session, name), "utf8"));
  const names = namesIn(dir, session);
  const before = contents(names);

  for (const mode of ["strict", "accept"])
    await expect(chat(await proxy({ dir, session, mode }), [user("Hi")])).rejects.toThrow(
      /2 captured calls.*respool extract/,
    );
  for (const [mode, answer] of [
    ["auto", "Answer 3"],
    ["record", "Answer 4"],
  ]) {
    const recording = await proxy({ dir, session, mode, upstream: provider.url });
    expect((await chat(recording, [user("Hi")])).content).toBe(answer);
    await recording.close();
  }
  const store = new Store(dir);
  expect(store.session(session).readManifest().obsolete).toEqual([]);
  expect(findMarked(store).removals).toEqual([]);
  expect((await rekeySession(store.session(session), {}, { dryRun: false })).changes).toEqual([]);
  const [target] = findTargets(store, []);
  expect(await checkSession(target, {}, {})).toMatchObject({ recordings: 3, problems: [] });
  expect((await checkSession(target, { secrets: ["Refused"] }, {})).problems).toMatchObject([
    { kind: "secret" },
  ]);
  expect(contents(names)).toEqual(before);
});

test("a long captured session is listed from the first bytes of its files, at today's prices", async () => {
  const dir = temporaryDir();
  const started = await capturing(dir, await upstream());
  await chat(started, [user("Hi")]);
  await started.close();
  const list = async (prices) => (await openRedacted(dir, secretsOf({}), prices).session("default")).row;
  const one = await list();
  const first = join(dir, "default", namesIn(dir)[0]);
  for (let copy = 1; copy < LARGE_SESSION; copy++)
    linkSync(first, join(dir, "default", capturedName(Date.now())));
  const read = vi.spyOn(SessionStore.prototype, "read");
  onTestFinished(() => read.mockRestore());
  const all = await list();
  expect(read).toHaveBeenCalledTimes(1);
  expect(all).toMatchObject({ calls: LARGE_SESSION, tokens: one.tokens * LARGE_SESSION, models: one.models });
  expect(all.costUsd).toBeCloseTo(one.costUsd * LARGE_SESSION);
  expect((await list({ "gpt-4.1": { input: 0, output: 0 } })).costUsd).toBe(0);
});

test("a captured stream of JSON lines has the time of each line", async () => {
  const dir = temporaryDir();
  const provider = await upstream(({ response }) => {
    response
      .writeHead(200, { "content-type": "application/x-ndjson" })
      .end('{"done":false}\n{"done":true}\n');
  });
  const started = await capturing(dir, provider);
  await started.post({ model: "gpt-5", input: "Hi" });
  await started.close();
  expect(capturedIn(dir)[0].response.times).toHaveLength(2);
});
