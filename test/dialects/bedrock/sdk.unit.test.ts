// The real JavaScript client, over HTTP/2, against a proxy in this process.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { BedrockRuntime } from "@aws-sdk/client-bedrock-runtime";
import { afterEach, describe, expect, test, vi } from "vitest";
import { prepareCall } from "../../../src/dialects/bedrock/live-call.ts";
import {
  API_KEY,
  everythingIn,
  proxy,
  recordingsIn,
  temporaryDir,
  writeFiles,
} from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";
import {
  ALICE,
  BOB,
  bedrockStandIn,
  chunkOf,
  converseEvents,
  frameOf,
  MODEL,
  openFrames,
  TOKEN,
  variablesOf,
} from "../../support/upstreams/bedrock.ts";
import { messageFrames, messageOf } from "../../support/upstreams/providers.ts";

afterEach(() => vi.unstubAllEnvs());

/** A proxy that has `env`, and a client of it. With no `api` the proxy is strict. */
async function start({ api, env = variablesOf(ALICE), client, dir = temporaryDir(), ...options } = {}) {
  const all = { ...env, ...(api && { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: api.origin }) };
  for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
  const started = await proxy({ dir, mode: api ? "auto" : "strict", ...options });
  vi.unstubAllEnvs();
  const endpoint = started.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME;
  const sdk = new BedrockRuntime({ endpoint, region: "eu-west-1", credentials: { ...ALICE }, ...client });
  return { ...started, dir, sdk };
}

const asking = (text, more) => ({
  modelId: MODEL,
  messages: [{ role: "user", content: [{ text }] }],
  ...more,
});
const sunny = () => [{ text: "Sunny." }];
const said = async (sdk, input) => (await sdk.converse(input)).output.message.content[0].text;

async function streamed(sdk, input) {
  let text = "";
  for await (const event of (await sdk.converseStream(input)).stream)
    text += event.contentBlockDelta?.delta.text ?? "";
  return text;
}

const CLAUDE_BODY = {
  anthropic_version: "bedrock-2023-05-31",
  max_tokens: 9,
  messages: [{ role: "user", content: "Hi" }],
};

async function invoked(sdk) {
  const { body } = await sdk.invokeModelWithResponseStream({
    modelId: MODEL,
    body: JSON.stringify(CLAUDE_BODY),
  });
  let text = "";
  for await (const { chunk } of body) text += JSON.parse(Buffer.from(chunk.bytes)).delta?.text ?? "";
  return text;
}

describe("whose call it is", () => {
  test("a call is signed again as the client's own identity, for the client's region", async () => {
    const api = await bedrockStandIn(sunny);
    const { sdk, dir } = await start({ api, env: { ...variablesOf(ALICE), AWS_REGION: "us-west-2" } });
    expect(await streamed(sdk, asking("Hi"))).toBe("Sunny.");
    expect(api.callers).toEqual(["ALICE in eu-west-1"]);
    const signature = api.requests[0].headers.authorization.slice(-64);
    for (const secret of [...Object.values(ALICE), signature])
      expect(everythingIn(dir)).not.toContain(secret);
  });

  test("the client's key is found in any profile, whatever the environment holds", async () => {
    const home = temporaryDir();
    writeFiles(home, {
      keys: `[ci]\naws_access_key_id = ${BOB.accessKeyId}\naws_secret_access_key = ${BOB.secretAccessKey}`,
    });
    const api = await bedrockStandIn(sunny);
    const env = { ...variablesOf(ALICE), AWS_SHARED_CREDENTIALS_FILE: join(home, "keys") };
    await said((await start({ api, env, client: { credentials: { ...BOB } } })).sdk, asking("Hi"));
    expect(api.callers).toEqual(["BOB in eu-west-1"]);
  });

  test.for([
    ["another identity", BOB],
    ["the proxy's key id and a wrong secret", { ...ALICE, secretAccessKey: "wrong" }],
  ])("a client with %s does not borrow the proxy's credentials", async ([, credentials]) => {
    const api = await bedrockStandIn(sunny);
    const { sdk } = await start({ api, client: { credentials: { ...credentials } } });
    await expect(said(sdk, asking("Hi"))).rejects.toThrow(/Nothing was sent.*does not have the secret key/);
    expect(api.callers).toEqual([]);
  });

  test("a call with no credentials gets none, and a token passes as it is", async () => {
    const api = await bedrockStandIn(sunny);
    const client = { token: { token: TOKEN }, authSchemePreference: ["httpBearerAuth"] };
    const { sdk, env, dir } = await start({ api, client });
    await fetch(`${env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME}/model/m/converse`, { method: "POST", body: "{}" });
    await said(sdk, asking("Hi"));
    expect(api.callers).toEqual(["refused", "token"]);
    expect(everythingIn(dir)).not.toContain(TOKEN);
  });

  test("AWS_ENDPOINT_URL stays the upstream", async () => {
    const api = await bedrockStandIn(sunny);
    const { sdk } = await start({
      mode: "auto",
      env: { ...variablesOf(ALICE), AWS_ENDPOINT_URL: api.origin },
    });
    expect(await said(sdk, asking("Hi"))).toBe("Sunny.");
  });

  test("a token goes to its client's region, and nowhere while that is unknown", async () => {
    const headers = { authorization: `Bearer ${TOKEN}` };
    const hostFor = async (told, env) => {
      const url = new URL("https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse");
      const received = { target: "/", headers: { ...headers, "x-respool-region": told } };
      return (
        await prepareCall({ url, method: "POST", headers, received, env: { HOME: temporaryDir(), ...env } })
      ).url.host;
    };
    expect(await hostFor("eu-west-3", { AWS_REGION: "us-west-2" })).toBe(
      "bedrock-runtime.eu-west-3.amazonaws.com",
    );
    await expect(hostFor(undefined, { AWS_REGION: "us-west-2" })).rejects.toThrow(
      "Set AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    );
    for (const told of ["no-region-1", "not a region"])
      await expect(hostFor(told)).rejects.toThrow("names no region");
  });
});

describe("matching", () => {
  const profile = (region, account, id) => `arn:aws:bedrock:${region}:${account}:${id}`;

  test.for([
    [MODEL, MODEL.replace("us.", "eu."), true],
    [
      profile("us-east-1", "111122223333", `inference-profile/${MODEL}`),
      profile("eu-west-1", "444455556666", `inference-profile/${MODEL.replace("us.", "eu.")}`),
      true,
    ],
    [MODEL, MODEL.replace("us.", ""), false],
    [MODEL, MODEL.replace("sonnet", "haiku"), false],
    [
      profile("us-east-1", "111122223333", "application-inference-profile/a"),
      profile("us-east-1", "111122223333", "application-inference-profile/b"),
      false,
    ],
  ])(
    "a recording for %s answers %s from another account and region: %s",
    async ([recorded, asked, replays]) => {
      const { sdk, dir, close } = await start({ api: await bedrockStandIn(sunny) });
      await said(sdk, asking("Hi", { modelId: recorded }));
      await close();
      const later = await start({ dir, env: {}, client: { region: "ap-south-1", credentials: { ...BOB } } });
      const answer = await said(later.sdk, asking("Hi", { modelId: asked })).catch(({ message }) => message);
      expect(answer).toMatch(replays ? "Sunny." : "No recording matches");
    },
  );

  test("a miss shows its message, and is not retried", async () => {
    const error = await streamed((await start()).sdk, asking("Hi")).catch((thrown) => thrown);
    expect(error).toMatchObject({ name: "ValidationException", $metadata: { attempts: 1 } });
    expect(error.message).toContain("No recording matches");
  });

  test("a guardrail's verdict replays in another account, and its miss shows its message", async () => {
    const api = await bedrockStandIn(({ response }) => sendJson(response, { action: "NONE" }));
    const apply = ({ sdk }, account, text) =>
      sdk.applyGuardrail({
        guardrailIdentifier: profile("us-east-1", account, "guardrail/g1"),
        guardrailVersion: "1",
        source: "INPUT",
        content: [{ text: { text } }],
      });
    const recorder = await start({ api });
    await apply(recorder, "111122223333", "Hi");
    await recorder.close();
    const later = await start({ dir: recorder.dir });
    expect(await apply(later, "444455556666", "Hi")).toMatchObject({ action: "NONE" });
    await expect(apply(later, "444455556666", "Ho")).rejects.toThrow("No recording matches");
  });

  test("accept keeps the answer when the system prompt changes, and not when the question does", async () => {
    const { sdk, dir, close } = await start({ api: await bedrockStandIn(sunny) });
    await streamed(sdk, asking("Hi", { system: [{ text: "Be brief." }] }));
    await close();
    const later = await start({ dir, mode: "accept" });
    const setUp = { system: [{ text: "Be kind." }], inferenceConfig: { temperature: 0.5 } };
    await expect(streamed(later.sdk, asking("Ho", setUp))).rejects.toThrow("No recording matches");
    expect(await streamed(later.sdk, asking("Hi", setUp))).toBe("Sunny.");
  });

  test('under ignore: ["stream"] a plain recording answers a streamed call', async () => {
    const { sdk, dir, close } = await start({ api: await bedrockStandIn(sunny), ignore: ["stream"] });
    await said(sdk, asking("Hi"));
    await close();
    expect(await streamed((await start({ dir, ignore: ["stream"] })).sdk, asking("Hi"))).toBe("Sunny.");
  });
});

describe("streams", () => {
  const frames = converseEvents(sunny()).map(frameOf);
  const begun = Buffer.concat(frames.slice(0, 2));
  const damaged = Buffer.concat(frames);
  damaged[damaged.length - 9] ^= 1;

  test.for([
    [
      "an exception",
      (response) =>
        openFrames(response).end(
          Buffer.concat([begun, frameOf(["throttlingException", { message: "Slow down." }])]),
        ),
      /Slow down/,
    ],
    ["a broken connection", (response) => openFrames(response).write(begun, () => response.destroy()), /./],
    [
      "half a frame",
      (response) => openFrames(response).end(Buffer.concat([begun, frames[2].subarray(0, 20)])),
      /./,
    ],
    ["a wrong checksum", (response) => openFrames(response).end(damaged), /./],
    ["a 429", (response) => sendJson(response, { message: "Too many." }, 429), /Too many/],
    [
      "a quota's 400",
      (response) =>
        sendJson(response, { message: "Over." }, 400, {
          "x-amzn-errortype": "ServiceQuotaExceededException",
        }),
      /Over/,
    ],
  ])("%s reaches the app as an error, and is not recorded", async ([, answer, message]) => {
    const api = await bedrockStandIn(({ response }) => answer(response));
    const { sdk, dir } = await start({ api, client: { maxAttempts: 1 } });
    await expect(streamed(sdk, asking("Hi"))).rejects.toThrow(message);
    expect(recordingsIn(dir)).toEqual([]);
  });

  test("a stream that ends early is not recorded", async () => {
    const { sdk, dir } = await start({
      api: await bedrockStandIn(({ response }) => openFrames(response).end(begun)),
    });
    expect(await streamed(sdk, asking("Hi"))).toBe("Sunny");
    expect(recordingsIn(dir)).toEqual([]);
  });

  test("a key that is split across the base64 chunks of invoke is redacted, and the rest can be read", async () => {
    const events = messageFrames(messageOf([{ type: "text", text: `Use ${API_KEY} now` }]), (text) =>
      text.match(/.{1,7}/g),
    );
    const chunks = events.map((frame) => frameOf(chunkOf(JSON.parse(/^data: (.*)/m.exec(frame)[1]))));
    const api = await bedrockStandIn(({ response }) => openFrames(response).end(Buffer.concat(chunks)));
    const { sdk, dir, close } = await start({ api });
    expect(await invoked(sdk)).toBe(`Use ${API_KEY} now`);
    await close();
    expect(readFileSync(join(dir, recordingsIn(dir)[0]), "utf8")).toContain("content_block_delta");
    expect(await invoked((await start({ dir })).sdk)).toMatch(/^Use \[redacted[^\]]*\] now$/);
  });

  test("a key in the base64 body of a token count is redacted", async () => {
    const api = await bedrockStandIn(({ response }) => sendJson(response, { inputTokens: 7 }));
    const body = Buffer.from(JSON.stringify({ ...CLAUDE_BODY, system: `Use ${API_KEY}` }));
    const count = async ({ sdk }) =>
      (await sdk.countTokens({ modelId: MODEL, input: { invokeModel: { body } } })).inputTokens;
    const recorder = await start({ api });
    await count(recorder);
    await recorder.close();
    expect(everythingIn(recorder.dir)).toContain("Use [redacted");
    expect(await count(await start({ dir: recorder.dir }))).toBe(7);
  });

  test("a paced replay and a fault send whole frames", async () => {
    const { sdk, dir, close } = await start({ api: await bedrockStandIn(sunny) });
    await streamed(sdk, asking("Hi"));
    await close();
    expect(await streamed((await start({ dir, speed: 100 })).sdk, asking("Hi"))).toBe("Sunny.");
    const faulty = await start({ dir, fault: { kind: "cut" } });
    await expect(streamed(faulty.sdk, asking("Hi"))).rejects.toThrow();
  });

  test("a stream in both directions is refused, and does not hang", async () => {
    const body = (async function* () {
      yield { chunk: { bytes: Buffer.from("{}") } };
    })();
    const call = (await start()).sdk.invokeModelWithBidirectionalStream({
      modelId: "amazon.nova-sonic-v1:0",
      body,
    });
    await expect(call).rejects.toThrow("both directions");
  });
});

test("stubs answer Converse, its stream and Claude's invoke", async () => {
  const { sdk, url } = await start();
  const stub = (reply) =>
    fetch(url.replace(/v1$/, "_respool/stubs"), {
      method: "POST",
      body: JSON.stringify({ reply }),
      headers: { "content-type": "application/json" },
    });
  await stub({ toolCalls: [{ name: "weather", input: { city: "Oslo" } }] });
  expect(await sdk.converse(asking("Hi"))).toMatchObject({
    stopReason: "tool_use",
    output: { message: { content: [{ toolUse: { name: "weather", input: { city: "Oslo" } } }] } },
  });
  await stub({ reasoning: "Hm.", text: "It is sunny." });
  expect(await streamed(sdk, asking("Hi"))).toBe("It is sunny.");
  await stub({ text: "It is wet." });
  expect(await invoked(sdk)).toBe("It is wet.");
  await stub({ error: { status: 403, message: "No access." } });
  await expect(said(sdk, asking("Hi"))).rejects.toMatchObject({
    name: "AccessDeniedException",
    message: "No access.",
  });
});
