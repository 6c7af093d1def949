// No secret is in any output, and `check` finds one that is in a file.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { jsonResponse, recordedResponse, responseBytes } from "../../src/core/http/exchange.ts";
import { frameEvent } from "../../src/core/http/sse.ts";
import { parseJson, stringsOf } from "../../src/core/json/values.ts";
import { generic, toolData } from "../../src/dialects/generic/index.ts";
import { DIALECTS, dialectOf } from "../../src/dialects/index.ts";
import { Placeholders } from "../../src/matching/placeholders.ts";
import { rewriteResponse } from "../../src/matching/rewrite.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { Store } from "../../src/store/store.ts";
import { checkSession } from "../../src/upkeep/check/check-session.ts";
import { findTargets } from "../../src/upkeep/check/targets.ts";
import { respool } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { everythingIn, proxy, recordingsIn } from "../support/setting.ts";

afterEach(() => vi.unstubAllEnvs());

const RUN = "Zq81".repeat(10);
const KEY = `sk-proj-${RUN}`;
const TOKEN = "x7Kq2mZp9Lw4Rt8Vb3Nc";
const repeat = ({ body }) => `You said ${body.input}`;
const framed = (value) => `data: ${JSON.stringify(value)}\n\n`;
const streamOf = (body) => ({ status: 200, headers: { "content-type": "text/event-stream" }, body });
const eventsOf = (frames) => frames.flatMap((frame) => frameEvent(frame) ?? parseJson(frame) ?? []);
const cutAt = (cuts) => (text) =>
  [0, ...cuts.map((cut) => cut % text.length).sort((a, b) => a - b)].map((at, index, all) =>
    text.slice(at, all[index + 1]),
  );
const anyCuts = fc.array(fc.nat(), { minLength: 1, maxLength: 12 });
const seeded = { seed: 12, numRuns: 25 };

/** The value with `text` in its nth string. */
function planted(value, nth, text) {
  let count = 0;
  const at = nth % stringsOf(value).length;
  return JSON.parse(JSON.stringify(value), (_, entry) =>
    typeof entry === "string" && count++ === at ? `${entry} ${text}` : entry,
  );
}

const UNKNOWN_EVENTS = {
  "an assistant's message": (value) => ({
    object: "thread.message.delta",
    delta: { content: [{ index: 0, type: "text", text: { value } }] },
  }),
  "a new type": (piece) => ({ type: "novel.progress", part: { piece } }),
  "events with ids of their own": (token, id) => ({ id: `e${id}`, index: id, token: { text: token } }),
};

const samples = await Promise.all(
  DIALECTS.filter((dialect) => dialect !== toolData).map(async (dialect) => [
    dialect.name,
    dialect,
    (await import(`../dialects/${dialect.name}/sample.ts`)).default,
  ]),
);

describe.each(samples)("%s", (_name, dialect, sample) => {
  const secretsOfRun = (placeholders = new Placeholders()) => new Secrets({}, [TOKEN], placeholders);
  const anySecret = fc.constantFrom(KEY, TOKEN);
  // A sample with a type of its own streams JSON lines.
  const { streamType } = sample;
  const ownFrame = streamType ? (value) => `${JSON.stringify(value)}\n` : framed;
  const ownStream = (body) => ({
    ...streamOf(body),
    ...(streamType && { headers: { "content-type": streamType } }),
  });

  test("a key in any string of a request or a reply is not written", () => {
    const property = fc.property(anySecret, fc.nat(), (secret, nth) => {
      const request = { method: "POST", ...sample.request("Hi") };
      const frames = planted(eventsOf(sample.frames("Yes", cutAt([1]))), nth, secret).map(ownFrame);
      const secrets = secretsOfRun();
      for (const written of [
        secrets.request({ ...request, body: planted(request.body, nth, secret) }, dialect),
        secrets.response(jsonResponse(200, planted(sample.reply("Yes"), nth, secret)), dialect),
        secrets.response(ownStream(frames), dialect),
      ].map((value) => JSON.stringify(value))) {
        expect(written).toContain("[redacted");
        expect(written).not.toContain(secret.slice(-8));
      }
    });
    fc.assert(property, seeded);
  });

  test("a key that is split anywhere in its own deltas is not written, and comes back", () => {
    const property = fc.property(anySecret, anyCuts, (secret, cuts) => {
      const placeholders = new Placeholders();
      const textOf = ({ body }) =>
        eventsOf(body)
          .flatMap((event) => dialect.text.deltas(event))
          .map(({ holder, field }) => holder[field])
          .join("");
      const written = secretsOfRun(placeholders).response(
        ownStream(sample.frames(`Use ${secret} now`, cutAt(cuts))),
        dialect,
      );
      expect(textOf(written)).toBe("Use [redacted] now");
      expect(written.body.join()).not.toContain(secret.slice(-8));
      expect(textOf(rewriteResponse(written, placeholders.forApp(dialect)))).toBe(`Use ${secret} now`);
    });
    fc.assert(property, seeded);
  });

  test.for(Object.entries(UNKNOWN_EVENTS))("nor is one that is split across %s", ([, event]) => {
    const property = fc.property(anySecret, anyCuts, (secret, cuts) => {
      const placeholders = new Placeholders();
      const around = sample.frames("Yes", cutAt([1]));
      const events = (text) => cutAt(cuts)(text).map(event);
      const place = stringsOf(event("?", 0)).indexOf("?");
      const textOf = ({ body }) =>
        eventsOf(body.slice(1, cuts.length + 2))
          .map((one) => stringsOf(one)[place])
          .join("");
      const frames = around.toSpliced(1, 0, ...events(`Use ${secret} now`).map(framed));
      const written = secretsOfRun(placeholders).response(streamOf(frames), dialect);
      expect(textOf(written)).toBe("Use [redacted] now");
      expect(written.body.toSpliced(1, cuts.length + 1)).toEqual(around);
      expect(textOf(rewriteResponse(written, placeholders.forApp(dialect)))).toBe(`Use ${secret} now`);
    });
    fc.assert(property, seeded);
  });
});

test.for([
  ["plain frames", "text/event-stream", (pieces) => pieces.map((piece) => `data: ${piece}\n\n`).join("")],
  [
    "JSON lines",
    "application/x-ndjson",
    (pieces) => pieces.map((text) => `${JSON.stringify({ text })}\n`).join(""),
  ],
  ["a JSON list", "application/json", (pieces) => JSON.stringify(pieces.map((text) => ({ text })))],
  [
    "two texts in turn",
    "text/event-stream",
    (pieces) => pieces.map((text) => framed({ index: 0, text }) + framed({ index: 1, text: " " })).join(""),
  ],
])("a key that is split across %s is not written", ([, type, print]) => {
  const response = recordedResponse(
    200,
    { "content-type": type },
    Buffer.from(print(cutAt([9, 30])(`Use ${KEY}`))),
  );
  expect(new Secrets({}, []).response(response, generic).body.join("")).not.toMatch(/Zq8|q81/);
});

test("whole keys in a row, and texts that grow, do not run into each other", () => {
  const redacted = (texts) =>
    eventsOf(new Secrets({}, []).response(streamOf(texts.map((text) => framed({ text }))), generic).body).map(
      ({ text }) => text,
    );
  expect(redacted([`${KEY}1`, `${KEY}2`])).toEqual(["[redacted]", "[redacted]"]);
  expect(redacted(["Use", `Use ${KEY}`, `Use ${KEY} now`])).toEqual([
    "Use",
    "Use [redacted]",
    "Use [redacted] now",
  ]);
});

const http = (request, response = jsonResponse(200, {})) => ({
  request: { method: "POST", path: "/v1/responses", ...request },
  response,
});
const latin1 = (text) => Buffer.from(`caf\xe9 ${text}`, "latin1");
const transport = { authorization: "hunter2", headers: { "X-Team": "hunter2!" } };

describe.each([
  ["a split key", "Zq81", http({}, streamOf(cutAt([12])(KEY).map((text) => framed({ text }))))],
  ["a signed URL", "Zq81", http({ body: { image_url: `https://a.test/a.png?sv=2024-11-04&sig=${RUN}` } })],
  [
    "an agent's transport",
    "hunter2",
    http({ path: "/v1/agents/sessions", body: { agent: { tools: [{ transport }] } } }),
  ],
  [
    "a transport in a reply",
    "hunter2",
    http({ path: "/v1/agents" }, jsonResponse(200, { tools: [{ transport }] })),
  ],
  [
    "a vault's token",
    "hunter2",
    http({
      path: "/v1/vaults/v/credentials",
      body: { auth: { token: "hunter2", refresh: { refresh_token: "hunter2!" } } },
    }),
  ],
  [
    "the headers of a socket's error",
    "hunter2",
    http(
      {},
      streamOf([
        framed({
          type: "error",
          headers: { "set-cookie": "a=hunter2" },
          error: { headers: { "openai-organization": "hunter2" } },
        }),
      ]),
    ),
  ],
  ["one key of a list", TOKEN, http({ body: { input: `Use ${TOKEN}` } })],
  [
    "a Latin-1 upload",
    "Zq81",
    http({
      path: "/v1/files",
      encoding: "multipart",
      body: { file: { base64: latin1(KEY).toString("base64") } },
    }),
  ],
  ["a Latin-1 body", "Zq81", http({ encoding: "base64", body: latin1(KEY).toString("base64") })],
  ["a Latin-1 download", "Zq81", http({}, recordedResponse(200, {}, latin1(KEY)))],
  ["a note", "Zq81", { ...http({}), note: KEY }],
  ["a session's name", "Zq81", { ...http({}), session: `uses ${KEY}` }],
])("%s", (_name, secret, content) => {
  const decoded = (recording) =>
    [
      ...stringsOf(recording),
      ...stringsOf(recording).map((text) => Buffer.from(text, "base64")),
      responseBytes(recording.response),
    ].join();

  test("is redacted, once and for all, and `check` finds it in a file", async () => {
    vi.stubEnv("SEARCH_API_KEYS", `h5Gd1sYe6Fu0Jo2Xa7Mi,${TOKEN}`);
    const { dir } = await record(asking("Hi"));
    const file = join(dir, recordingsIn(dir)[0]);
    const recording = { ...JSON.parse(readFileSync(file, "utf8")), ...content };
    const kindsIn = async (stored) => {
      writeFileSync(file, JSON.stringify(stored));
      const { problems } = await checkSession(findTargets(new Store(dir), [])[0], {}, {});
      return problems.map(({ kind }) => kind);
    };
    const redacted = new Secrets({}, [TOKEN], new Placeholders()).recording(recording, dialectOf);

    expect(decoded(recording)).toContain(secret);
    expect(decoded(redacted)).not.toContain(secret);
    expect(await kindsIn(recording)).toContain("secret");
    expect((await kindsIn(redacted)).join()).not.toMatch(/secret|unsanitized/);
  });
});

test("a key in a session's name or a note is in no file or name, and such sessions stay apart", async () => {
  const app = async (started) => {
    const answers = [];
    for (const session of [`uses ${KEY}1`, `uses ${KEY}2`, `uses ${KEY}1`]) {
      const reply = await started.post({ input: "Hi" }, { headers: { "x-respool-session": session } });
      answers.push((await reply.json()).output[0].content[0].text);
    }
    return answers;
  };
  const { dir, replay, logs } = await record(app, { note: `with ${KEY}` });
  expect(everythingIn(dir) + logs).not.toMatch(/Zq81/i);
  expect(new Store(dir).sessions()).toHaveLength(2);
  expect(await replay()).toEqual(["Answer 1", "Answer 2", "Answer 3"]);
});

test("a long integer that `sanitize` removed is in no file", async () => {
  const sanitize = (recording) => {
    delete recording.request.body.card;
    return recording;
  };
  const app = async ({ post }) => (await post('{"input":"Hi","card":41111111111111111113}')).status;
  const { dir, replay } = await record(app, { sanitize });
  expect(everythingIn(dir)).not.toContain("411111111");
  expect(await replay()).toBe(200);
});

test("declared secrets outlast any number of learned ones, and so does a credential in use", () => {
  const secrets = new Secrets({}, []);
  secrets.declare([TOKEN]);
  for (let number = 0; number < 1100; number++) secrets.learn([RUN, `fresh-credential-${number}`]);
  expect(secrets.text(`${TOKEN} ${RUN}`)).toBe("[redacted] [redacted]");
});

test("a secret that became known later is in no page, download, listing or export", async () => {
  const { dir } = await record(asking(`Please tell me all that you know of the token ${TOKEN}`), {
    script: repeat,
    session: `uses ${TOKEN}`,
  });
  vi.stubEnv("ACME_TOKEN", TOKEN);
  const started = await proxy({ dir });
  const get = async (route, query) => {
    const reply = await fetch(
      started.url.replace(/v1$/, `_respool/viewer/${route}?${new URLSearchParams(query)}`),
    );
    expect(reply.status).toBe(200);
    return reply.text();
  };
  const listing = await get("sessions");
  const session = JSON.parse(listing).rows[0].name;
  const [file] = new Store(dir).sessions()[0].files();
  const pages = await Promise.all(
    ["rows", "steps", "recordings", "recording", "file"].map((route) => get(route, { session, file })),
  );
  const printed = await Promise.all(
    [["export"], ["ls"], ["show", session], ["check"]].map(
      async (args) => (await respool([...args, "--dir", dir])).stdout,
    ),
  );

  for (const output of [listing, ...pages, ...printed]) {
    expect(output).toContain("[redacted]");
    expect(output).not.toContain(TOKEN);
  }
  expect(pages[0]).toBe(printed[0]);
  expect(printed[3]).toContain("Its session's name holds a secret");
}, 60_000);
