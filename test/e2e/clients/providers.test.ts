// Each app is unmodified, and learns of the proxy from its environment alone.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSession } from "../../../src/index.ts";
import { respool } from "../../support/cli.ts";
import { API_KEY, everythingIn, project, upstream } from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";
import { sendContent, sendMessage, weatherScript } from "../../support/upstreams/providers.ts";

const KEY = "k3y0fTh3Pr0v1d3r9f8e7d6c5b4a3210";
const NODE = Number.parseInt(process.versions.node, 10);

const COMMON = `
  const question = process.env.QUESTION ?? "Weather in Oslo?";
  const schema = { type: "object", properties: { city: { type: "string" } } };`;

const azureApp = (options) => `
  import { AzureOpenAI } from "openai";
  const client = new AzureOpenAI(${options});
  const tool = { name: "weather", parameters: schema, function: () => "sunny" };
  const messages = [{ role: "user", content: question }];
  const tools = [{ type: "function", function: tool }];
  console.log(await client.chat.completions.runTools({ model: "prod", messages, tools, stream: true }).finalContent());`;

const aiSdkApp = (model) => `
  import { anthropic } from "@ai-sdk/anthropic";
  import { createGoogleGenerativeAI } from "@ai-sdk/google";
  import { jsonSchema, stepCountIs, streamText } from "ai";
  const tools = { weather: { inputSchema: jsonSchema(schema), execute: () => "sunny" } };
  const onError = ({ error }) => console.log(error.message);
  console.log(await streamText({ model: ${model}, prompt: question, tools, stopWhen: stepCountIs(3), onError }).text);`;

const anthropic = {
  name: "anthropic",
  url: "ANTHROPIC_BASE_URL",
  key: "ANTHROPIC_API_KEY",
  path: "/v1/messages",
};
const gemini = { name: "gemini", url: "GOOGLE_GEMINI_BASE_URL" };
const azure = {
  name: "azure",
  url: "AZURE_OPENAI_ENDPOINT",
  key: "AZURE_OPENAI_API_KEY",
  path: "/openai/deployments/prod/chat/completions",
};

const CLIENTS = {
  "@anthropic-ai/sdk": {
    ...anthropic,
    app: `
      import Anthropic from "@anthropic-ai/sdk";
      const messages = [{ role: "user", content: question }];
      const tools = [{ name: "weather", input_schema: schema }];
      const ask = () => new Anthropic().messages.stream({ model: "claude-x", max_tokens: 99, messages, tools }).finalMessage();
      const { content } = await ask();
      const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: "sunny" };
      messages.push({ role: "assistant", content }, { role: "user", content: [result] });
      console.log((await ask()).content[0].text);`,
  },
  "the AI SDK's Anthropic provider": { ...anthropic, app: aiSdkApp('anthropic("claude-sonnet-4-5")') },
  "@google/genai": {
    ...gemini,
    node: 22,
    key: "GEMINI_API_KEY",
    path: "/v1/models/gemini-2.5-flash:streamGenerateContent",
    app: `
      import { GoogleGenAI } from "@google/genai";
      const tools = [{ functionDeclarations: [{ name: "weather", parametersJsonSchema: schema }] }];
      const chat = new GoogleGenAI({}).chats.create({ model: "gemini-2.5-flash", config: { tools } });
      let [call, text] = [undefined, ""];
      for await (const chunk of await chat.sendMessageStream({ message: question })) call ??= chunk.functionCalls?.[0];
      const message = { functionResponse: { name: call.name, response: { output: "sunny" } } };
      for await (const chunk of await chat.sendMessageStream({ message })) text += chunk.text;
      console.log(text);`,
  },
  "the AI SDK's Google provider": {
    ...gemini,
    key: "GOOGLE_GENERATIVE_AI_API_KEY",
    path: "/v1beta/models/gemini-2.5-flash:streamGenerateContent",
    app: aiSdkApp(
      'createGoogleGenerativeAI({ baseURL: process.env.GOOGLE_GEMINI_BASE_URL + "/v1beta" })("gemini-2.5-flash")',
    ),
  },
  "AzureOpenAI from the environment": { ...azure, app: azureApp("") },
  "AzureOpenAI with an endpoint": {
    ...azure,
    app: azureApp("{ endpoint: process.env.AZURE_OPENAI_ENDPOINT }"),
  },
};

describe.each(Object.entries(CLIENTS))("%s", (_title, { name, url, key, path, app, node = 20 }) => {
  test.skipIf(NODE < node)(
    `a streamed tool loop records, replays and misses (Node ${node} or later)`,
    async () => {
      const cwd = project({ "app.js": COMMON + app });
      const [api, openai] = [await upstream(weatherScript), await upstream()];
      const run = (mode, env) =>
        respool(["run", "--mode", mode, "--upstream", openai.url, "--", process.execPath, "app.js"], {
          cwd,
          env: { [url]: new URL(api.url).origin, OPENAI_API_VERSION: "2024-10-21", ...env },
        });

      const recorded = await run("auto", { [key]: KEY, OPENAI_API_KEY: API_KEY });
      expect(recorded, recorded.stderr).toMatchObject({ code: 0, stdout: "It is sunny in Oslo.\n" });
      expect(api.requests.map((request) => request.path)).toEqual([path, path]);
      expect(JSON.stringify(api.requests[0].headers)).toContain(KEY);
      expect(JSON.stringify(api.requests[0].headers)).not.toContain(API_KEY);
      expect(openai.requests).toEqual([]);
      expect(everythingIn(join(cwd, "recordings"))).not.toContain(KEY);
      await api.close();

      const replayed = await run("strict");
      expect(replayed, replayed.stderr).toMatchObject({ code: 0, stdout: recorded.stdout });
      expect(replayed.stderr).toContain("2 replayed");

      const { conversations } = await loadSession("default", { dir: join(cwd, "recordings") });
      expect(conversations).toMatchObject([
        { toolCalls: [{ name: "weather", input: { city: "Oslo" }, status: "ok" }], turns: [{}, {}] },
      ]);
      expect(conversations[0].turns[0].entry.recording.request.upstream).toBe(name);

      const missed = await run("strict", { QUESTION: "Weather in Rome?" });
      expect(missed.code).toBe(1);
      expect(missed.stderr).toContain(" 1 missed");
      // The app's own error comes before respool's report.
      expect(missed.stdout + missed.stderr.split(/^respool: /m)[0]).toContain("No recording matches");
    },
  );
});

const runApp = async (cwd, api, variable, flags) =>
  respool(["run", "--upstream", (await upstream()).url, ...flags, "--", process.execPath, "app.js"], {
    cwd,
    env: { [variable]: new URL(api.url).origin },
  });

test.skipIf(NODE < 22)(
  "a streamed Gemini chat is one conversation with nothing doubled (Node 22 or later)",
  async () => {
    const use = { functionCall: { name: "weather", args: {} } };
    const api = await upstream((call) =>
      sendContent(call, [
        { text: "Let me think.", thought: true },
        { text: `Answer number ${call.body.contents.filter(({ role }) => role === "user").length}` },
        ...(call.body.contents.length === 1 ? [use] : []),
        { text: "" },
      ]),
    );
    const cwd = project({
      "app.js": `
      import { GoogleGenAI } from "@google/genai";
      const chat = new GoogleGenAI({ apiKey: "g" }).chats.create({ model: "gemini-2.5-flash" });
      for (const message of ["Weather?", { functionResponse: { name: "weather", response: { output: "sunny" } } }, "Thanks"])
        for await (const _chunk of await chat.sendMessageStream({ message }));`,
    });
    const { code, stderr } = await runApp(cwd, api, gemini.url, ["--mode", "auto"]);
    expect(code, stderr).toBe(0);
    const { conversations } = await loadSession("default", { dir: join(cwd, "recordings") });
    expect(conversations).toMatchObject([{ toolCalls: [{ status: "ok" }], turns: [{}, {}, {}] }]);
    const [{ items }] = conversations;
    expect(items.filter(({ kind }) => kind === "reasoning")).toHaveLength(3);
    expect(items.filter(({ kind }) => kind === "message").map(({ text }) => text)).toEqual([
      "Weather?",
      "Answer number 1",
      "Answer number 2",
      "Thanks",
      "Answer number 3",
    ]);
  },
);

test("an AzureOpenAI client with an endpoint of its own does not go live in silence, and intercept records it", async () => {
  const api = await upstream();
  const { origin, host } = new URL(api.url);
  const cwd = project({
    "app.js": `
      import { AzureOpenAI } from "openai";
      const client = new AzureOpenAI({ endpoint: "${origin}", apiVersion: "1", apiKey: "z" });
      for (const content of ["a", "b"]) await client.chat.completions.create({ model: "d", messages: [{ role: "user", content }] });`,
  });
  const run = (...flags) => runApp(cwd, api, azure.url, flags);
  expect((await run("--mode", "auto")).stderr.split(`A call to ${origin} went round the proxy`)).toHaveLength(
    2,
  );

  expect((await run("--mode", "auto", "--intercept", host)).stderr).not.toContain("went round");
  await api.close();
  expect((await run("--mode", "strict", "--intercept", host)).stderr).toContain("2 replayed");
});

test("with intercept, Anthropic's batch results do not go round the proxy", async () => {
  const api = await upstream(({ path, response }) => {
    const results_url = `${api.url}/messages/batches/b/results`;
    if (!path.endsWith("/results"))
      return sendJson(response, { id: "b", processing_status: "ended", results_url });
    response
      .writeHead(200, { "content-type": "application/x-jsonl" })
      .end('{"custom_id":"1"}\n{"custom_id":"2"}\n');
  });
  const cwd = project({
    "app.js": `
      import Anthropic from "@anthropic-ai/sdk";
      for await (const row of await new Anthropic({ apiKey: "${KEY}" }).messages.batches.results("b")) console.log(row.custom_id);`,
  });
  const run = (mode) =>
    runApp(cwd, api, anthropic.url, ["--mode", mode, "--intercept", new URL(api.url).host]);
  expect((await run("auto")).stdout).toBe("1\n2\n");
  await api.close();
  expect(await run("strict")).toMatchObject({
    code: 0,
    stdout: "1\n2\n",
    stderr: expect.stringContaining("2 replayed"),
  });
});

test("show prints what an Anthropic answer cites", async () => {
  const citations = [{ type: "web_search_result_location", title: "Yr", url: "https://yr.example/oslo" }];
  const api = await upstream((call) => sendMessage(call, [{ type: "text", text: "Sunny", citations }]));
  const cwd = project({
    "app.js": `
      import Anthropic from "@anthropic-ai/sdk";
      await new Anthropic({ apiKey: "${KEY}" }).messages.create({ model: "m", max_tokens: 9, messages: [{ role: "user", content: "Oslo?" }] });`,
  });
  await runApp(cwd, api, anthropic.url, ["--mode", "auto"]);
  expect((await respool(["show"], { cwd })).stdout).toContain("[Cites: Yr, https://yr.example/oslo]");
});
