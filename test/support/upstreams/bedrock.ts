// A scripted Bedrock on loopback. It frames its streams and checks signatures with none of the code under test.
import { createHmac, hash } from "node:crypto";
import { crc32 } from "node:zlib";
import { upstream } from "../setting.ts";
import { sendJson } from "../upstream.ts";

export const MODEL = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
export const TOKEN = "ABSKbWFkZS11cC10b2tlbi1mb3ItdGVzdHMtMDAx";
/** Made-up identities. */
export const ALICE = {
  accessKeyId: "ASIAMADEUPALICE00001",
  secretAccessKey: "mAde/uP4Al1ceS3cretK3y0000000000000000001",
  sessionToken: "IQoJb3JpZ2luX21hZGUtdXAtc2Vzc2lvbi10b2tlbjAx",
};
export const BOB = {
  accessKeyId: "AKIAMADEUPBOB0000002",
  secretAccessKey: "mAde/uP4B0bS3cretK3y000000000000000000002",
};

export const variablesOf = ({ accessKeyId, secretAccessKey, sessionToken }) => ({
  AWS_ACCESS_KEY_ID: accessKeyId,
  AWS_SECRET_ACCESS_KEY: secretAccessKey,
  ...(sessionToken && { AWS_SESSION_TOKEN: sessionToken }),
});

const uint32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
const withCrc = (...parts) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);

export function frameOf([name, event]) {
  const kind = name.endsWith("Exception") ? "exception" : "event";
  const fields = { [`:${kind}-type`]: name, ":content-type": "application/json", ":message-type": kind };
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([field, value]) =>
      [[field.length], field, [7, 0, value.length], value].map((part) => Buffer.from(part)),
    ),
  );
  const payload = Buffer.from(JSON.stringify({ ...event, p: "abcdefgh" }));
  return withCrc(
    withCrc(uint32(headers.length + payload.length + 16), uint32(headers.length)),
    headers,
    payload,
  );
}

export const chunkOf = (event) => ["chunk", { bytes: Buffer.from(JSON.stringify(event)).toString("base64") }];

export const openFrames = (response) =>
  response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });

export const converseReply = (content) => ({
  output: { message: { role: "assistant", content } },
  stopReason: content.some(({ toolUse }) => toolUse) ? "tool_use" : "end_turn",
  usage: { inputTokens: 9, outputTokens: 4, totalTokens: 13 },
  metrics: { latencyMs: 5 },
});

export function converseEvents(content, split = (text) => text.match(/.{1,5}/gsu)) {
  const { stopReason, usage, metrics } = converseReply(content);
  const blockEvents = ({ text, toolUse: { input, ...call } = {} }, contentBlockIndex) => [
    ...(input ? [["contentBlockStart", { contentBlockIndex, start: { toolUse: call } }]] : []),
    ...split(text ?? JSON.stringify(input)).map((piece) => [
      "contentBlockDelta",
      { contentBlockIndex, delta: input ? { toolUse: { input: piece } } : { text: piece } },
    ]),
    ["contentBlockStop", { contentBlockIndex }],
  ];
  return [
    ["messageStart", { role: "assistant" }],
    ...content.flatMap(blockEvents),
    ["messageStop", { stopReason }],
    ["metadata", { usage, metrics }],
  ];
}

/** Who made a call, and for which region. There is nothing when AWS would refuse it. */
function callerOf({ method, path, headers, bytes }) {
  if (headers.authorization === `Bearer ${TOKEN}`) return "token";
  const [, id, scope, names, signature] =
    /Credential=(\w+)\/([^,]+), SignedHeaders=([^,]+), Signature=(\w+)/.exec(headers.authorization) ?? [];
  const [name, identity] = Object.entries({ ALICE, BOB }).find(([, each]) => each.accessKeyId === id) ?? [];
  if (!identity || identity.sessionToken !== headers["x-amz-security-token"]) return undefined;
  const mustBeSigned = Object.keys(headers).filter((header) => /^(host$|x-amz-)/.test(header));
  if (!mustBeSigned.every((header) => names.split(";").includes(header))) return undefined;
  const lines = names.split(";").map((header) => `${header}:${headers[header]}\n`);
  const escaped = path.split("/").map(encodeURIComponent).join("/");
  const request = [method, escaped, "", lines.join(""), names, hash("sha256", bytes)].join("\n");
  const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hash("sha256", request)].join("\n");
  const expected = [...scope.split("/"), text].reduce(
    (key, part) => createHmac("sha256", key).update(part).digest(),
    `AWS4${identity.secretAccessKey}`,
  );
  return expected.toString("hex") === signature ? `${name} in ${scope.split("/")[1]}` : undefined;
}

/** Calls the tool `weather`, and then repeats its result. */
export function weatherScript({ body }) {
  const result = body.messages.at(-1).content[0].toolResult;
  if (result) return [{ text: `It is ${result.content[0].text}.` }];
  return [{ toolUse: { toolUseId: "tooluse_1", name: "weather", input: { city: "Oslo" } } }];
}

/** `script` returns the content of a Converse reply, or writes to `response` itself. */
export async function bedrockStandIn(script = weatherScript, serve = upstream) {
  const callers = [];
  const api = await serve((call) => {
    const { path, response } = call;
    const caller = callerOf(call);
    callers.push(caller ?? "refused");
    if (!caller)
      return sendJson(response, { message: "Bad signature." }, 403, {
        "x-amzn-errortype": "InvalidSignatureException",
      });
    const content = script(call);
    if (response.headersSent) return;
    if (!path.endsWith("-stream")) return sendJson(response, converseReply(content));
    openFrames(response).end(Buffer.concat(converseEvents(content).map(frameOf)));
  });
  return { ...api, origin: api.origin ?? new URL(api.url).origin, callers };
}
