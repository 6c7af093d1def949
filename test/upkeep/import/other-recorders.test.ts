import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { describeImport } from "../../../src/upkeep/import/describe.ts";
import { exchange, harEntry, harOf, OPENAI } from "../../support/cassettes.ts";
import { proxy } from "../../support/setting.ts";
import { messageOf } from "../../support/upstreams/providers.ts";
import { imported, recordingsOf } from "./support.ts";

const plain = exchange("Où est le café? ☕", "Là-bas");
const streamed = exchange("Stream it", "One 🙂 two", { stream: true });

const nockEntry = ({ sent, reply, type }, fields) => ({
  scope: "https://api.openai.com:443",
  method: "POST",
  path: "/v1/responses",
  body: JSON.parse(sent),
  status: 200,
  response: reply,
  rawHeaders: { "content-type": type },
  ...fields,
});

const zipped = gzipSync(plain.reply).toString("hex");
const NOCK = {
  "a stream": [streamed],
  "parsed JSON": [plain, { response: JSON.parse(plain.reply) }],
  "compressed chunks, and headers in a list": [
    plain,
    {
      response: [zipped.slice(0, 20), zipped.slice(20)],
      rawHeaders: ["Content-Type", plain.type, "Content-Encoding", "gzip"],
    },
  ],
};

test.each(Object.keys(NOCK))("a nock-back fixture with %s replays", async (kind) => {
  const [talk, fields] = NOCK[kind];
  const text = JSON.stringify([nockEntry(talk, fields)], null, 4);
  const result = await imported(`\ufeff${text.replaceAll("\n", "\r\n")}`);
  expect(result).toMatchObject({ imported: 1, skipped: {} });
  const reply = await (await (await proxy({ dir: result.dir })).post(talk.sent)).text();
  if (talk === streamed) expect(reply).toBe(talk.reply);
  else expect(JSON.parse(reply)).toEqual(JSON.parse(talk.reply));
});

test("an Anthropic fixture without request headers is imported with a warning, whose remedy works", async () => {
  const sent = JSON.stringify({ model: "m", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] });
  const talk = { sent, reply: messageOf([{ type: "text", text: "Hello" }]), type: "application/json" };
  const fixture = (reqheaders) =>
    JSON.stringify([
      nockEntry(talk, { scope: "https://api.anthropic.com:443", path: "/v1/messages", reqheaders }),
    ]);
  const headers = { "anthropic-version": "2026-10-21", "anthropic-beta": "b" };
  expect(describeImport(await imported(fixture(headers)))).toHaveLength(1);
  const result = await imported(fixture());
  expect(describeImport(result)[1]).toMatch(/anthropic-version may miss.*sanitize/);

  function sanitize(recording) {
    for (const name of ["anthropic-version", "anthropic-beta"]) delete recording.request.headers?.[name];
    return recording;
  }
  const { env } = await proxy({ dir: result.dir, mode: "strict", sanitize });
  const reply = await fetch(`${env.ANTHROPIC_BASE_URL}/v1/messages`, { method: "POST", headers, body: sent });
  expect(await reply.json()).toEqual(talk.reply);
});

test("a form that was saved as bare base64 is decoded", async () => {
  const form = '--b\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nvision\r\n--b--\r\n';
  const request = {
    method: "POST",
    uri: `${OPENAI}/files`,
    headers: { "content-type": ["multipart/form-data; boundary=b"] },
    body: btoa(form),
  };
  const response = { status: { code: 200 }, body: { string: '{"id":"file-1"}' } };
  const { dir } = await imported(JSON.stringify({ interactions: [{ request, response }] }));
  expect(recordingsOf(dir)[0].request.body).toEqual({ purpose: "vision" });
});

test("a HAR body that is shorter than its size, or absent, is skipped and counted", async () => {
  const download = { method: "GET", url: `${OPENAI}/files/f/content`, type: "text/csv", reply: "" };
  const entries = [{ text: "a,b\n", size: 900 }, { size: 900 }, { text: "a,é\n", size: 5 }].map((content) =>
    harEntry({ ...plain, ...download, sent: undefined }, content),
  );
  const result = await imported(harOf(entries));
  expect([result.imported, result.skipped]).toEqual([1, { cutOff: 1, noBody: 1 }]);
});

test.each([
  ["WireMock", "---\nrequest:\n  url: /a\n  bodyPatterns: []\n---\nrequest: {}\n"],
  ["WireMock", '{"mappings": []}'],
  ["httpmock", "when:\n  path: /v1/responses\nthen:\n  status: 200\n"],
  ["httprr", "httprr trace v1\n10 20\nPOST https://example.test HTTP/1.1\n"],
  ["aimock", '{\n  "fixtures": []\n}'],
])("a file of %s is named as unsupported", async (format, text) => {
  expect((await imported(text)).error).toContain(`${format}'s format, which is unsupported`);
});
