// Writers of other recorders' formats, for made-up traffic.
import { deflateSync, gzipSync } from "node:zlib";
import { stringify } from "yaml";
import { eventsFor, frameOf, responseFor, says } from "./replies.ts";
import { API_KEY } from "./setting.ts";

export const OPENAI = "https://api.openai.com/v1";

/** A Responses call and its reply, as text. `fields` replaces any part. */
export function exchange(input, answer, { stream, ...fields } = {}) {
  const body = { model: "gpt-5", input, ...(stream && { stream }) };
  const response = responseFor(body, [says(answer)]);
  return {
    method: "POST",
    url: `${OPENAI}/responses`,
    sent: JSON.stringify(body),
    status: 200,
    type: stream ? "text/event-stream" : "application/json",
    reply: stream ? eventsFor(response).map(frameOf).join("") : JSON.stringify(response),
    ...fields,
  };
}

const DATE = "Tue, 03 Mar 2026 10:00:00 GMT";
const sentHeaders = ({ sentType = "application/json", key = API_KEY }) => ({
  "Content-Type": [sentType],
  Authorization: [`Bearer ${key}`],
});
const replyHeaders = ({ type, headers }) => ({
  "Content-Type": [type],
  "Set-Cookie": ["__cf_bm=a-cookie-that-must-not-be-kept"],
  ...headers,
});
const base64 = (bytes) => Buffer.from(bytes).toString("base64");
const toYaml = (value) => stringify(value, { customTags: ["binary"], aliasDuplicateObjects: false });
const pairs = (headers) => Object.entries(headers).map(([name, [value]]) => ({ name, value }));

const vcrpyDocument = (exchanges, reply = (one) => ({ body: { string: one.reply } })) => ({
  interactions: exchanges.map((one) => ({
    request: { body: one.sent ?? null, headers: sentHeaders(one), method: one.method, uri: one.url },
    response: { headers: replyHeaders(one), status: { code: one.status, message: "OK" }, ...reply(one) },
  })),
  version: 1,
});

const rubyDocument = (exchanges, body) => ({
  http_interactions: exchanges.map((one) => ({
    request: {
      method: one.method.toLowerCase(),
      uri: one.url,
      body: { encoding: "UTF-8", string: one.sent ?? "" },
      headers: sentHeaders(one),
    },
    response: { status: { code: one.status }, headers: replyHeaders(one), body: body(one.reply) },
    recorded_at: DATE,
  })),
});

const rDocument = (exchanges, body, status = (code) => code) => ({
  http_interactions: exchanges.map((one) => ({
    request: { method: one.method, uri: one.url, body: { string: one.sent } },
    response: {
      status: status(one.status),
      headers: { "content-type": one.type, "content-encoding": "br" },
      body: body(one.reply),
    },
    recorded_at: "2026-03-03 10:00:00",
  })),
});

export const harEntry = (one, content = { text: one.reply }) => ({
  startedDateTime: one.at ?? "2026-03-03T11:00:00.000+01:00",
  time: 1234.5,
  request: {
    method: one.method,
    url: one.url,
    headers: [{ name: ":authority", value: "api.openai.com" }, ...pairs(sentHeaders(one))],
    ...(one.sent !== undefined && { postData: { mimeType: "application/json", text: one.sent } }),
  },
  response: {
    status: one.status,
    headers: pairs({ "content-encoding": ["gzip"], ...one.headers }),
    content: { mimeType: one.type, ...content },
  },
});
export const harOf = (entries) => JSON.stringify({ log: { version: "1.2", entries } }, null, 2);

const halves = (bytes) => [bytes.subarray(0, 10), bytes.subarray(10)];

/** Each takes exchanges and gives a file's content. */
export const DIALECTS = {
  vcrpy: (exchanges) => toYaml(vcrpyDocument(exchanges)),
  "vcrpy with gzipped bodies": (exchanges) =>
    toYaml(
      vcrpyDocument(exchanges, (one) => ({
        body: { string: gzipSync(one.reply) },
        headers: { ...replyHeaders(one), "Content-Encoding": ["gzip"] },
      })),
    ),
  "vcrpy with no headers left": (exchanges) =>
    toYaml(vcrpyDocument(exchanges, (one) => ({ body: { string: gzipSync(one.reply) }, headers: {} }))),
  "vcrpy for httpx": (exchanges) =>
    toYaml(
      vcrpyDocument(exchanges, (one) => ({ status: undefined, status_code: one.status, content: one.reply })),
    ),
  "vcrpy as JSON": (exchanges) => JSON.stringify(vcrpyDocument(exchanges), null, 4),
  "pydantic-ai": (exchanges) => {
    const document = vcrpyDocument(exchanges, ({ type, reply }) =>
      type === "application/json" ? { parsed_body: JSON.parse(reply) } : { body: { string: reply } },
    );
    for (const { request } of document.interactions)
      Object.assign(request, { body: undefined, parsed_body: JSON.parse(request.body) });
    return toYaml(document);
  },
  Ruby: (exchanges) =>
    `---\n${toYaml(rubyDocument(exchanges, (reply) => ({ encoding: "ASCII-8BIT", string: Buffer.from(reply) })))}`.replaceAll(
      "!!binary",
      "!binary",
    ),
  "Ruby as JSON": (exchanges) =>
    JSON.stringify(rubyDocument(exchanges, (reply) => ({ base64_string: base64(reply) }))),
  Go: (exchanges) =>
    toYaml({
      version: 2,
      interactions: exchanges.map((one, id) => ({
        id,
        request: { body: one.sent, form: {}, headers: sentHeaders(one), url: one.url, method: one.method },
        response: {
          body: one.reply,
          headers: replyHeaders(one),
          status: "200 OK",
          code: one.status,
          duration: "1m2.5s",
        },
      })),
    }),
  R: (exchanges) => toYaml(rDocument(exchanges, (string) => ({ string }))),
  "R with raw bodies": (exchanges) =>
    toYaml(rDocument(exchanges, (reply) => ({ raw_gzip: base64(deflateSync(reply)) }))),
  "R before version 2": (exchanges) =>
    toYaml(
      rDocument(
        exchanges,
        (string) => ({ file: "no", string }),
        (code) => ({ status_code: `${code}` }),
      ),
    ),
  HAR: (exchanges) => harOf(exchanges.map((one) => harEntry(one))),
  "HAR in base64": (exchanges) =>
    harOf(exchanges.map((one) => harEntry(one, { encoding: "base64", text: base64(one.reply) }))),
  "HAR from Polly": (exchanges) =>
    harOf(
      exchanges.map((one) =>
        harEntry(one, { encoding: "base64", text: JSON.stringify(halves(gzipSync(one.reply)).map(base64)) }),
      ),
    ),
  "HAR from Polly 5": (exchanges) =>
    harOf(
      exchanges.map((one) =>
        harEntry(one, {
          _isBinary: true,
          text: JSON.stringify(halves(gzipSync(one.reply)).map((half) => half.toString("hex"))),
        }),
      ),
    ),
};
