import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { toFile } from "openai";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { DIALECTS, exchange, harEntry, harOf, OPENAI } from "../../support/cassettes.ts";
import { proxy } from "../../support/setting.ts";
import { imported, recordingsOf } from "./support.ts";

const TALK = [
  exchange("Où est le café? ☕", "Là-bas"),
  exchange("Stream it", "One 🙂 two", { stream: true }),
  exchange("Où est le café? ☕", "Ici"),
];

async function expectAnswers(dir, exchanges) {
  const { post } = await proxy({ dir });
  for (const { sent, reply, type } of exchanges) {
    const answer = await post(sent);
    expect(await answer.text()).toBe(reply);
    expect(answer.headers.get("content-type")).toContain(type);
  }
}

test.each(Object.keys(DIALECTS))("%s replays its bytes, with repeats in order", async (dialect) => {
  const result = await imported(DIALECTS[dialect](TALK));
  expect(result).toMatchObject({ imported: 3, skipped: {} });
  await expectAnswers(result.dir, TALK);
});

const SAVED = {
  "with CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "with a BOM": (text) => `\ufeff${text}`,
  "with blank lines": (text) => `\n\n${text.replace(/^( *(- )?"?request"?:)/gm, "\n$1")}\n\n`,
  "in another YAML style": (text) =>
    stringify(parse(text.replaceAll(" !binary", " !!binary")), {
      customTags: ["binary"],
      indent: 4,
      lineWidth: 50,
      defaultStringType: "QUOTE_SINGLE",
      defaultKeyType: "PLAIN",
    }),
  gzipped: (text) => gzipSync(text),
  "by Ruby's compressed serializer": (text) => deflateSync(text),
};

test.each(Object.keys(SAVED))("a cassette saved %s reads like the clean one", async (way) => {
  for (const dialect of ["vcrpy", "pydantic-ai", "Ruby", "Go", "R", "HAR"]) {
    const { dir } = await imported(DIALECTS[dialect](TALK));
    const again = await imported(SAVED[way](DIALECTS[dialect](TALK)), { dir });
    expect([dialect, again.error, again.imported, again.unchanged]).toEqual([dialect, undefined, 0, 3]);
  }
});

test("values that PyYAML leaves unquoted keep their types, and a 64-bit seed its digits", async () => {
  const { dir } = await imported(`interactions:
- request:
    method: POST
    uri: ${OPENAI}/chat/completions
    headers: &json {content-type: [application/json]}
    parsed_body:
      n: 2
      seed: 9007199254740993
      stop: [089, 1e5, y, 'true', 0o7, !!python/unicode 12]
      temperature: 1.0e-05
      tools: null
  response:
    headers: {<<: *json, x-request-id: [req_1]}
    parsed_body: {ok: true}
    status: {code: 200}
`);
  const { post } = await proxy({ dir });
  const ask = (seed) =>
    post(
      `{"n":2,"seed":${seed},"stop":["089","1e5","y","true","0o7","12"],"temperature":0.00001,"tools":null}`,
      {
        path: "/chat/completions",
      },
    );
  expect((await ask("9007199254740992")).status).toBe(400);
  const reply = await ask("9007199254740993");
  expect([await reply.text(), reply.headers.get("x-request-id")]).toEqual(['{"ok":true}', "req_1"]);
});

test("brotli bodies are decoded, and a downloaded archive is not", async () => {
  const [asked] = TALK;
  const archive = gzipSync("a file that is itself compressed");
  const download = {
    method: "GET",
    url: `${OPENAI}/files/file-1/content`,
    status: 200,
    type: "application/gzip",
  };
  const { dir } = await imported(
    DIALECTS.vcrpy([
      { ...asked, reply: brotliCompressSync(asked.reply), headers: { "Content-Encoding": ["br"] } },
      { ...download, reply: archive },
    ]),
  );
  await expectAnswers(dir, [asked]);
  const content = await (await proxy({ dir })).openai.files.content("file-1");
  expect(Buffer.from(await content.arrayBuffer())).toEqual(archive);
});

test("a binary upload in a pickled BytesIO answers the SDK's upload", async () => {
  const bytes = Buffer.from([0xff, 0x00, 0xfe]);
  const form = Buffer.concat([
    Buffer.from('--b\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nvision\r\n'),
    Buffer.from(
      '--b\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\nContent-Type: image/png\r\n\r\n',
    ),
    bytes,
    Buffer.from("\r\n--b--\r\n"),
  ]);
  const { dir } = await imported(`interactions:
- request:
    body: !!python/object/new:_io.BytesIO
      state: !!python/tuple
      - !!binary ${form.toString("base64")}
      - 0
      - null
    method: POST
    uri: ${OPENAI}/files
  response: {body: {string: '{"id":"file-9"}'}, status: {code: 200}}
`);
  const file = await toFile(bytes, "a.png", { type: "image/png" });
  expect((await (await proxy({ dir })).openai.files.create({ purpose: "vision", file })).id).toBe("file-9");
});

test("recordings keep the cassette's date, duration and order", async () => {
  const timesOf = async (dialect, talk = TALK) =>
    recordingsOf((await imported(DIALECTS[dialect](talk))).dir).map(({ recordedAt, durationMs, summary }) => [
      recordedAt,
      durationMs,
      summary.answered,
    ]);
  expect(await timesOf("R")).toEqual([
    ["2026-03-03T10:00:00.000Z", 0, "Là-bas"],
    ["2026-03-03T10:00:00.001Z", 0, "One 🙂 two"],
    ["2026-03-03T10:00:00.002Z", 0, "Ici"],
  ]);
  expect((await timesOf("HAR"))[0]).toEqual(["2026-03-03T10:00:00.000Z", 1235, "Là-bas"]);
  expect((await timesOf("Go")).map((row) => row.slice(1))).toEqual(
    ["Là-bas", "One 🙂 two", "Ici"].map((text) => [62_500, text]),
  );
  const headers = { Date: ["Wed, 04 Mar 2026 08:00:00 GMT"], "openai-processing-ms": ["640"] };
  expect(await timesOf("vcrpy", [{ ...TALK[0], headers }])).toEqual([
    ["2026-03-04T08:00:00.000Z", 640, "Là-bas"],
  ]);
});

test("a HAR's repeats are taken in the order in which they were sent", async () => {
  const [first, , second] = TALK;
  const entries = [
    harEntry({ ...second, at: "2026-03-03T10:00:02Z" }),
    harEntry({ ...first, at: "2026-03-03T10:00:01Z" }),
  ];
  await expectAnswers((await imported(harOf(entries))).dir, [first, second]);
});

test("what a browser's HAR holds besides whole answers is skipped and counted", async () => {
  const [plain, streamed] = TALK;
  const upload = harEntry({
    ...plain,
    url: `${OPENAI}/files`,
    sentType: "multipart/form-data; boundary=b",
    sent: "--b--",
  });
  upload.request.headers.push({ name: "content-length", value: "5000" });
  const result = await imported(
    harOf([
      harEntry({ ...plain, method: "OPTIONS", sent: undefined }, {}),
      harEntry({ ...plain, url: `${OPENAI}/traces/ingest` }),
      harEntry({ ...plain, url: "https://fonts.example/a.woff" }),
      harEntry({ ...plain, url: "https://api.openai.com.example/v1/files" }),
      harEntry({ ...plain, url: "data:image/png;base64,AAAA" }),
      harEntry({ ...plain, method: "GET", url: "wss://api.openai.com/v1/responses", status: 101 }, {}),
      harEntry({ ...plain, status: 0 }, {}),
      harEntry(plain, { text: plain.reply.slice(0, 80) }),
      harEntry(streamed, {
        text: streamed.reply.slice(0, streamed.reply.indexOf("event: response.completed")),
      }),
      harEntry(streamed, { text: streamed.reply.slice(0, -40) }),
      harEntry(streamed, { size: 4000 }),
      harEntry({ ...plain, sent: undefined }),
      upload,
      harEntry({ ...plain, status: 429, reply: '{"error":{}}' }),
      harEntry(plain),
    ]),
  );
  expect(result.skipped).toEqual({
    notApiCall: 2,
    otherHost: 3,
    webSocket: 1,
    cutOff: 4,
    noBody: 3,
    error: 1,
  });
  expect(result.otherHosts).toEqual(["fonts.example", "api.openai.com.example"]);
  expect(result.imported).toBe(1);
  await expectAnswers(result.dir, [plain]);
});

test("bodies that R keeps outside the cassette are skipped, and no other file is read", async () => {
  const entry = (body) =>
    `- request: {method: GET, uri: "${OPENAI}/files/f/content"}\n  response: {status: 200, body: ${body}}\n`;
  const result = await imported(
    `http_interactions:\n${entry("{on_disk: a.bin}")}${entry("{file: yes, string: a.bin}")}`,
  );
  expect(result).toMatchObject({ imported: 0, skipped: { noBody: 2 } });
});
