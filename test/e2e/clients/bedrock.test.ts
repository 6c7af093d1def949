// Apps that know nothing of respool, with the real clients, against a stand-in that checks each signature.

import { createSecureServer } from "node:http2";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { respool } from "../../support/cli.ts";
import { secureHost } from "../../support/intercept.ts";
import { everythingIn, project, recordingsIn, writeFiles } from "../../support/setting.ts";
import {
  ALICE,
  BOB,
  bedrockStandIn,
  converseEvents,
  frameOf,
  MODEL,
  TOKEN,
  variablesOf,
} from "../../support/upstreams/bedrock.ts";
import { runVitest, sessionsIn, vitestProject } from "../../support/vitest-project.ts";

const LOOP_JS = `
  import { BedrockRuntimeClient, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";
  const client = new BedrockRuntimeClient(JSON.parse(process.env.APP_CLIENT ?? "{}"));
  export async function answer(question) {
    const messages = [{ role: "user", content: [{ text: question }] }];
    for (;;) {
      const { stream } = await client.send(new ConverseStreamCommand({ modelId: "${MODEL}", messages }));
      let [call, text] = [undefined, ""];
      for await (const { contentBlockStart, contentBlockDelta } of stream) {
        call ??= contentBlockStart?.start.toolUse;
        text += contentBlockDelta?.delta.text ?? contentBlockDelta?.delta.toolUse.input ?? "";
      }
      if (!call) return text;
      const input = JSON.parse(text);
      const toolResult = { toolUseId: call.toolUseId, content: [{ text: "sunny in " + input.city }] };
      messages.push({ role: "assistant", content: [{ toolUse: { ...call, input } }] }, { role: "user", content: [{ toolResult }] });
    }
  }`;

const LOOP_PY = `
import json, os, boto3
client = boto3.client("bedrock-runtime", **json.loads(os.environ.get("APP_CLIENT", "{}")))
def answer(question):
    messages = [{"role": "user", "content": [{"text": question}]}]
    while True:
        call, text = None, ""
        for event in client.converse_stream(modelId="${MODEL}", messages=messages)["stream"]:
            call = call or event.get("contentBlockStart", {}).get("start", {}).get("toolUse")
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            text += delta.get("text") or delta.get("toolUse", {}).get("input", "")
        if not call:
            return text
        arguments = json.loads(text)
        result = {"toolUseId": call["toolUseId"], "content": [{"text": "sunny in " + arguments["city"]}]}
        messages.append({"role": "assistant", "content": [{"toolUse": {**call, "input": arguments}}]})
        messages.append({"role": "user", "content": [{"toolResult": result}]})
`;

const ANSWER = "It is sunny in Oslo.";
const python = process.env.RESPOOL_PYTHON;
const APPS = {
  JavaScript: {
    command: [process.execPath, "app.js"],
    inCode: { region: "eu-west-1", credentials: ALICE },
  },
  boto3: {
    command: [python, "app.py"],
    inCode: {
      region_name: "eu-west-1",
      aws_access_key_id: ALICE.accessKeyId,
      aws_secret_access_key: ALICE.secretAccessKey,
      aws_session_token: ALICE.sessionToken,
    },
  },
};

const appProject = () =>
  project({
    "loop.js": LOOP_JS,
    "app.js": 'import { answer } from "./loop.js"; console.log(await answer(process.argv[2]));',
    "loop.py": LOOP_PY,
    "app.py": "import sys, loop\nprint(loop.answer(sys.argv[1]))",
    "test_app.py": `import loop\ndef test_weather():\n    assert loop.answer("Weather?") == "${ANSWER}"`,
  });

const at = (api) => ({ AWS_ENDPOINT_URL_BEDROCK_RUNTIME: api.origin });

describe.each(Object.keys(APPS))("%s", (name) => {
  const { command, inCode } = APPS[name];

  test.skipIf(!command[0])(
    "a streamed tool loop records as the identity in the app's code, and replays with no credentials or region",
    async () => {
      const [cwd, api] = [appProject(), await bedrockStandIn()];
      const run = (mode, question, env) =>
        respool(["run", "--mode", mode, "--", ...command, question], { cwd, env });
      const own = { ...at(api), APP_CLIENT: JSON.stringify(inCode) };

      expect(await run("auto", "Weather?", { ...own, ...variablesOf(BOB) })).toMatchObject({
        code: 0,
        stdout: `${ANSWER}\n`,
      });
      // Now that there are recordings, an app with no credentials in sight gets a placeholder, which must not win.
      expect(await run("auto", "And now?", { ...own, RESPOOL_PLACEHOLDER_KEYS: "true" })).toMatchObject({
        code: 0,
      });
      expect(api.callers).toEqual(Array(4).fill("ALICE in eu-west-1"));
      expect(api.requests.flatMap(({ headers }) => Object.keys(headers)).join()).not.toContain("x-respool");
      for (const secret of Object.values(ALICE))
        expect(everythingIn(join(cwd, "recordings"))).not.toContain(secret);
      await api.close();

      expect(await run("strict", "Weather?")).toMatchObject({ code: 0, stdout: `${ANSWER}\n` });
      const missed = await run("strict", "Snow?");
      expect(missed.stderr).toMatch(/ValidationException.*No recording matches/);
      expect(missed.stderr).toContain("1 missed");
    },
  );
});

test("under the Vitest plugin, concurrent tests that share a client each get their own recordings", async () => {
  const api = await bedrockStandIn();
  const cwd = vitestProject({
    "loop.js": LOOP_JS,
    "a.test.js": `import { answer } from "./loop.js";
      test.concurrent.for(["one", "two"])("%s", async (name) => expect(await answer(name)).toBe("${ANSWER}"));`,
  });
  const env = { ...at(api), CI: "", AWS_BEARER_TOKEN_BEDROCK: TOKEN, AWS_REGION: "eu-west-1" };
  expect(await runVitest(cwd, { env })).toMatchObject({ code: 0 });
  expect(
    Object.entries(sessionsIn(join(cwd, "recordings"))).map(([session, asked]) => [session, asked.length]),
  ).toEqual([
    ["a.test.js/one", 2],
    ["a.test.js/two", 2],
  ]);
  await api.close();
  expect(await runVitest(cwd)).toMatchObject({ code: 0 });
});

test.skipIf(!python)(
  "under pytest a test records with a profile, and replays in auto with no credentials or region",
  async () => {
    const [cwd, api] = [appProject(), await bedrockStandIn()];
    const pytest = (env) =>
      respool(["run", "--mode", "auto", "--", python, "-m", "pytest", "-q", "test_app.py"], { cwd, env });
    const home = project({
      config: `[profile ci]\nregion = eu-north-1\naws_access_key_id = ${BOB.accessKeyId}\naws_secret_access_key = ${BOB.secretAccessKey}`,
    });
    const env = {
      ...at(api),
      AWS_PROFILE: "ci",
      AWS_CONFIG_FILE: join(home, "config"),
      RESPOOL_PLACEHOLDER_KEYS: "true",
    };
    expect(await pytest(env)).toMatchObject({ code: 0 });
    expect(api.callers).toEqual(Array(2).fill("BOB in eu-north-1"));
    expect(Object.keys(sessionsIn(join(cwd, "recordings")))).toEqual(["test_app.py/test_weather"]);
    await api.close();
    expect(await pytest({ ...at(api), RESPOOL_PLACEHOLDER_KEYS: "true" })).toMatchObject({ code: 0 });
  },
);

test.skipIf(!python)(
  "what boto3 gets for a replay changes neither the app's region nor who calls Bedrock's other API",
  async () => {
    const api = await bedrockStandIn(() => [{ text: "Hello" }]);
    const cwd = project({
      "app.py": `import boto3, os
session = boto3.Session("${BOB.accessKeyId}", "${BOB.secretAccessKey}", region_name=os.environ.get("AWS_DEFAULT_REGION", "eu-west-1"))
session.client("bedrock-runtime").converse(modelId="${MODEL}", messages=[])
session.client("bedrock", endpoint_url="${api.origin}").list_foundation_models()
print(os.environ["AWS_BEARER_TOKEN_BEDROCK"])`,
    });
    const env = { ...at(api), RESPOOL_PLACEHOLDER_KEYS: "true" };
    const { stdout } = await respool(["run", "--mode", "auto", "--", python, "app.py"], { cwd, env });
    expect(stdout).toContain("placeholder");
    expect(api.callers).toEqual(Array(2).fill("BOB in eu-west-1"));
  },
);

test("an imported stream replays, and compare asks again with this machine's credentials", async () => {
  const api = await bedrockStandIn(() => [{ text: "Rainy." }]);
  const headers = (type) => [{ name: "content-type", value: type }];
  const entry = {
    request: {
      method: "POST",
      url: `https://bedrock-runtime.eu-central-1.amazonaws.com/model/${encodeURIComponent(MODEL)}/converse-stream`,
      headers: headers("application/json"),
      postData: { text: JSON.stringify({ messages: [{ role: "user", content: [{ text: "Weather?" }] }] }) },
    },
    response: {
      status: 200,
      headers: headers("application/vnd.amazon.eventstream"),
      content: {
        encoding: "base64",
        text: Buffer.concat(converseEvents([{ text: "Sunny." }]).map(frameOf)).toString("base64"),
      },
    },
  };
  const cwd = appProject();
  writeFiles(cwd, { "old.har": JSON.stringify({ log: { entries: [entry] } }) });
  expect(await respool(["import", "old.har", "--session", "old"], { cwd })).toMatchObject({ code: 0 });
  const replay = [
    "run",
    "--mode",
    "strict",
    "--session",
    "old",
    "--",
    ...APPS.JavaScript.command,
    "Weather?",
  ];
  expect(await respool(replay, { cwd })).toMatchObject({ code: 0, stdout: "Sunny.\n" });

  const env = { ...at(api), ...variablesOf(ALICE), AWS_REGION: "us-west-2" };
  const { stdout, stderr } = await respool(
    ["compare", "old", "--provider", "bedrock", "--model", "amazon.nova-pro-v1:0"],
    { cwd, env },
  );
  expect(stdout + stderr).toContain("Rainy.");
  expect(api.callers).toEqual(["ALICE in us-west-2"]);
  expect(api.requests[0].path).toBe("/model/amazon.nova-pro-v1%3A0/converse-stream");
});

test("an HTTP/2 client with an endpoint of its own is refused in strict, and intercepted with its own signature", async () => {
  const [cwd, api] = [
    appProject(),
    await bedrockStandIn(undefined, (script) => secureHost(script, createSecureServer)),
  ];
  const client = { ...APPS.JavaScript.inCode, endpoint: api.origin, maxAttempts: 1 };
  const env = { ...at(api), NODE_EXTRA_CA_CERTS: api.ca, APP_CLIENT: JSON.stringify(client) };
  const run = (...flags) =>
    respool(["run", ...flags, "--", ...APPS.JavaScript.command, "Weather?"], { cwd, env });

  expect((await run("--mode", "strict")).stderr).toContain(`Refused a connection to ${api.host}`);
  expect(await run("--mode", "auto", "--intercept", api.host)).toMatchObject({
    code: 0,
    stdout: `${ANSWER}\n`,
  });
  expect(api.callers).toEqual(Array(2).fill("ALICE in eu-west-1"));
  expect(recordingsIn(join(cwd, "recordings"))).toHaveLength(2);
});
