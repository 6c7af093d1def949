import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { DIALECTS, exchange, OPENAI } from "../../support/cassettes.ts";
import { respool } from "../../support/cli.ts";
import {
  API_KEY,
  everythingIn,
  filesIn,
  proxy,
  recordingsIn,
  temporaryDir,
  upstream,
  writeFiles,
} from "../../support/setting.ts";
import { imported, recordingsOf } from "./support.ts";

const { vcrpy, HAR } = DIALECTS;
const HELLO = exchange("Hello", "Hi");
const textOf = async (reply) => (await reply.json()).output?.[0].content[0].text;

test("importing twice changes nothing, and a reply that a cassette has twice is two takes", async () => {
  const cassette = vcrpy([HELLO, HELLO, exchange("Hello", "Hey")]);
  const { dir } = await imported([cassette, gzipSync(cassette)]);
  expect(recordingsIn(dir)).toHaveLength(3);
  const before = everythingIn(dir);
  expect(await imported(cassette, { dir })).toMatchObject({ imported: 0, unchanged: 3 });
  expect(everythingIn(dir)).toBe(before);
});

test("another answer to a recorded request goes behind the old take", async () => {
  const dir = temporaryDir();
  const api = await upstream();
  await (await proxy({ dir, upstream: api.url })).post(HELLO.sent);
  expect(await imported(vcrpy([HELLO]), { dir })).toMatchObject({ imported: 1, laterTakes: 1 });
  expect(await imported(vcrpy([HELLO]), { dir })).toMatchObject({ imported: 0 });
  const { post } = await proxy({ dir });
  expect([await textOf(await post(HELLO.sent)), await textOf(await post(HELLO.sent))]).toEqual([
    "Answer 1",
    "Hi",
  ]);
});

test("a fault late in a file, or in a later file, leaves the session as it was", async () => {
  const { dir } = await imported(vcrpy([HELLO]));
  const before = everythingIn(dir);
  const good = [exchange("New", "One")];
  const lateFault = await imported(vcrpy([...good, { ...HELLO, status: "fine" }]), { dir });
  expect(lateFault.error).toMatch(/cassette-0: Its entry 2 has no status/);
  expect((await imported([vcrpy(good), "nonsense"], { dir })).error).toMatch(
    /cassette-1: It has no list named/,
  );
  const sanitize = (recording) => (recording.request.body.input === "Hello" ? undefined : recording);
  expect((await imported(vcrpy([...good, HELLO]), { dir, sanitize })).error).toMatch(
    /entry 2: The sanitize callback/,
  );
  expect(everythingIn(dir)).toBe(before);
});

test("a failure in the middle of writing takes back what was written", async () => {
  const { dir } = await imported(vcrpy([HELLO]));
  writeFileSync(join(dir, recordingsIn(dir)[0]), "{ damaged");
  const before = everythingIn(dir);
  expect((await imported(vcrpy([exchange("New", "One"), HELLO]), { dir })).error).toMatch(/not valid JSON/);
  expect(everythingIn(dir)).toBe(before);
});

test("imports are sanitized and keyed by the config, like any recording", async () => {
  const key = "an-unusual-gateway-credential";
  const rules = {
    secrets: [/acme-\d+/],
    variables: { order: /ord_\d+/ },
    sanitize: (recording) => JSON.parse(JSON.stringify(recording).replaceAll("ann@example.com", "someone")),
  };
  const asked = (order) => `${order} for ann@example.com, acme-123, ${API_KEY}`;
  const told = exchange(asked("ord_1"), `Sent ord_1 with ${key} to ann@example.com`, { key, stream: true });
  const { dir } = await imported(
    vcrpy([{ ...told, url: `${told.url}?api-key=a-key-in-the-query-string` }]),
    rules,
  );
  expect(everythingIn(dir)).not.toMatch(/unusual|ann@|acme-1|sk-proj|a-cookie|a-key-in/);
  const { openai } = await proxy({ dir, ...rules });
  const response = await openai.responses.stream({ model: "gpt-5", input: asked("ord_2") }).finalResponse();
  expect(response.output[0].content[0].text).toBe("Sent ord_2 with [redacted:3] to someone");
});

test("refusals are answers, and passing errors are kept only with recordErrors", async () => {
  const failing = (status) => ({ ...HELLO, status, reply: '{"error":{"message":"No."}}' });
  const cassette = vcrpy([failing(500), failing(400)]);
  const statusesWith = async (options) =>
    recordingsOf((await imported(cassette, options)).dir).map(({ response }) => response.status);
  expect(await statusesWith({})).toEqual([400]);
  expect(await statusesWith({ recordErrors: true })).toEqual([500, 400]);
});

test("the configured and named upstreams are ours, and none of them is called", async () => {
  const api = await upstream();
  const options = { upstream: `${api.url}?api-version=1`, upstreams: { other: `${api.url}/other/openai` } };
  const at = (url, answer) => exchange("Hello", answer, { url });
  const { dir, intercept } = await imported(
    vcrpy([
      at(`${api.url}/responses?api-version=1`, "Gateway"),
      at(`${api.url}/other/openai/responses`, "Other"),
      at(`${OPENAI}/responses`, "OpenAI"),
      at(`${api.url}beta/responses`, "Elsewhere"),
    ]),
    options,
  );
  expect(intercept).toEqual([new URL(api.url).host]);
  const { url, post } = await proxy({ dir, ...options, mode: "strict" });
  const named = await fetch(url.replace("/v1", "/u/other/v1/responses"), {
    method: "POST",
    body: HELLO.sent,
  });
  const replies = [await post(HELLO.sent), await post(HELLO.sent), named];
  expect(await Promise.all(replies.map(textOf))).toEqual(["Gateway", "OpenAI", "Other"]);
  expect(api.requests).toEqual([]);
});

test("the CLI makes a session of each file, goes on after a bad one, and exits 1", async () => {
  const cwd = temporaryDir();
  writeFiles(cwd, {
    "cassettes/billing/refund.yaml.gz": gzipSync(
      vcrpy([HELLO, { ...HELLO, url: "https://pay.example/charge" }]),
    ),
    "cassettes/notes.txt": "no cassette",
    "bad.yml": `interactions: [\n"${API_KEY}`,
    "a/recording.har": HAR([exchange("Hello", "From a")]),
    "b/recording.har": HAR([exchange("Hello", "From b")]),
  });
  const files = ["bad.yml", "missing.har", "cassettes", "a/recording.har", "b/recording.har"];
  const { code, stdout, stderr } = await respool(["import", ...files], { cwd, env: { CI: "1" } });
  expect(code).toBe(1);
  expect(stdout).toContain(
    "billing/refund: 1 imported, 0 already there, 1 skipped\n  skipped 1 request to other hosts (pay.example)\n",
  );
  expect(stdout).toContain("In all: 3 imported, 0 already there, 1 skipped; 2 sessions failed");
  expect(stderr).toMatch(/bad\.yml: It is not valid YAML at line 2.*\n.*missing\.har: It cannot be read/);
  expect(stderr).not.toContain(API_KEY);
  const dir = join(cwd, "recordings");
  expect(filesIn(dir).map((file) => file.replace(/\/hello\..*/, ""))).toEqual([
    "a/recording",
    "b/recording",
    "billing/refund",
  ]);
  expect(await textOf(await (await proxy({ dir, session: "b/recording" })).post(HELLO.sent))).toBe("From b");
});

test("the CLI puts all files in the session that --session names, and reports as JSON", async () => {
  const cwd = temporaryDir();
  writeFiles(cwd, { "a.yaml": vcrpy([HELLO]), "b.har": HAR([exchange("Hello", "Again")]) });
  const args = ["import", "a.yaml", "b.har", "--session", "default", "--dir", "out", "--json"];
  const { code, stdout } = await respool(args, { cwd });
  expect([code, JSON.parse(stdout)]).toMatchObject([
    0,
    { imported: 2, failed: 0, sessions: [{ session: "default", files: ["a.yaml", "b.har"] }] },
  ]);
  const dir = join(cwd, "out");
  expect(recordingsOf(dir).map(({ note }) => note)).toEqual(["Imported from b.har", "Imported from a.yaml"]);
  const { post } = await proxy({ dir });
  expect([await textOf(await post(HELLO.sent)), await textOf(await post(HELLO.sent))]).toEqual([
    "Hi",
    "Again",
  ]);
});

test("a cassette with no date is as old as its reply says", async () => {
  const reply = JSON.stringify({ id: "resp_1", object: "response", created_at: 1_750_000_000, output: [] });
  const request = { method: "POST", url: `${OPENAI}/responses`, postData: { text: '{"input":"Hi"}' } };
  const response = { status: 200, content: { mimeType: "application/json", text: reply } };
  const { dir } = await imported(JSON.stringify({ log: { entries: [{ request, response }] } }));
  expect(recordingsOf(dir)).toMatchObject([{ recordedAt: "2025-06-15T15:06:40.000Z" }]);
});
