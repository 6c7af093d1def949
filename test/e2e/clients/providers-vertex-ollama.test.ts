// Each app is unmodified, and learns of the proxy from its environment alone. The upstreams and the credentials are made up.
import { chmodSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSession } from "../../../src/index.ts";
import { respool } from "../../support/cli.ts";
import { everythingIn, project, upstream, writeFiles } from "../../support/setting.ts";
import { sendError, sendJson } from "../../support/upstream.ts";
import { interactionsWeather } from "../../support/upstreams/interactions.ts";
import { ollamaWeather } from "../../support/upstreams/ollama.ts";
import { weatherScript } from "../../support/upstreams/providers.ts";

const NODE = Number.parseInt(process.versions.node, 10);
const TOKEN = "ya29.c.M4d3UpT0k3nF0rTh1sT3stOnly0123456789";
const REFRESH_TOKEN = "1//M4d3UpR3fr3shT0k3n9876543210";

const COMMON = `
  const question = process.env.QUESTION ?? "Weather in Oslo?";
  const schema = { type: "object", properties: { city: { type: "string" } } };`;

/** Google's token service and Vertex AI in one, which answers only the token that it gave out. */
function google(call) {
  const { path, bytes, headers, response } = call;
  if (path === "/token" && `${bytes}`.includes(encodeURIComponent(REFRESH_TOKEN)))
    return sendJson(response, { access_token: TOKEN, token_type: "Bearer", expires_in: 3600 });
  if (headers.authorization !== `Bearer ${TOKEN}`) return sendError(response, 401);
  if (path.endsWith("/interactions")) return interactionsWeather(call);
  return weatherScript(path.includes("/anthropic/") ? { ...call, path: "/v1/messages" } : call);
}

function signedIn(cwd, origin) {
  const credentials = {
    type: "external_account_authorized_user",
    client_id: "id",
    client_secret: "made-up",
    refresh_token: REFRESH_TOKEN,
    token_url: `${origin}/token`,
  };
  writeFiles(cwd, { "credentials.json": JSON.stringify(credentials) });
  return {
    GOOGLE_APPLICATION_CREDENTIALS: join(cwd, "credentials.json"),
    GOOGLE_CLOUD_PROJECT: "shop-41",
    GOOGLE_CLOUD_LOCATION: "europe-west4",
    ANTHROPIC_VERTEX_PROJECT_ID: "shop-41",
    CLOUD_ML_REGION: "europe-west4",
  };
}

const onVertex = (variable, version) => ({
  name: "vertex",
  script: google,
  variables: (cwd, origin) => ({ ...signedIn(cwd, origin), [variable]: origin + version }),
});
const IN_PROJECT = "projects/shop-41/locations/europe-west4";

const CLIENTS = {
  "@google/genai in Vertex mode": {
    ...onVertex("GOOGLE_VERTEX_BASE_URL", ""),
    node: 22,
    path: `/v1beta1/${IN_PROJECT}/publishers/google/models/gemini-2.5-flash:streamGenerateContent`,
    app: `
      import { GoogleGenAI } from "@google/genai";
      const tools = [{ functionDeclarations: [{ name: "weather", parametersJsonSchema: schema }] }];
      const chat = new GoogleGenAI({ vertexai: true }).chats.create({ model: "gemini-2.5-flash", config: { tools } });
      let [call, text] = [undefined, ""];
      for await (const chunk of await chat.sendMessageStream({ message: question })) call ??= chunk.functionCalls?.[0];
      const message = { functionResponse: { name: call.name, response: { output: "sunny" } } };
      for await (const chunk of await chat.sendMessageStream({ message })) text += chunk.text;
      console.log(text);`,
  },
  "@google/genai's interactions": {
    ...onVertex("GOOGLE_VERTEX_BASE_URL", ""),
    node: 22,
    path: `/${encodeURIComponent(`v1beta1/${IN_PROJECT}`)}/interactions`,
    app: `
      import { GoogleGenAI } from "@google/genai";
      const { interactions } = new GoogleGenAI({ vertexai: true });
      const tools = [{ type: "function", name: "weather", parameters: schema }];
      async function ask(fields) {
        const events = [];
        for await (const event of await interactions.create({ model: "gemini-2.5-flash", tools, stream: true, ...fields })) events.push(event);
        return events;
      }
      const [{ interaction }, { step }] = await ask({ input: question });
      const input = [{ type: "function_result", call_id: step.id, name: step.name, result: "sunny" }];
      const events = await ask({ input, previous_interaction_id: interaction.id });
      console.log(events.map(({ delta }) => delta?.text ?? "").join(""));`,
  },
  "@anthropic-ai/vertex-sdk": {
    ...onVertex("ANTHROPIC_VERTEX_BASE_URL", "/v1"),
    path: `/v1/${IN_PROJECT}/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict`,
    app: `
      import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
      const client = new AnthropicVertex();
      const messages = [{ role: "user", content: question }];
      const tools = [{ name: "weather", input_schema: schema }];
      const ask = () => client.messages.stream({ model: "claude-sonnet-4-5@20250929", max_tokens: 99, messages, tools }).finalMessage();
      const { content } = await ask();
      const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: "sunny" };
      messages.push({ role: "assistant", content }, { role: "user", content: [result] });
      console.log((await ask()).content[0].text);`,
  },
  ollama: {
    name: "ollama",
    script: ollamaWeather,
    variables: (_cwd, origin) => ({ OLLAMA_HOST: `0.0.0.0:${new URL(origin).port}` }),
    path: "/api/chat",
    app: `
      import ollama from "ollama";
      const messages = [{ role: "user", content: question }];
      const tools = [{ type: "function", function: { name: "weather", parameters: schema } }];
      async function ask() {
        const said = { role: "assistant", content: "", tool_calls: [] };
        for await (const { message } of await ollama.chat({ model: "llama3.2", messages, tools, stream: true })) {
          said.content += message.content;
          said.tool_calls.push(...(message.tool_calls ?? []));
        }
        return said;
      }
      const said = await ask();
      messages.push(said, { role: "tool", tool_name: said.tool_calls[0].function.name, content: "sunny" });
      console.log((await ask()).content);`,
  },
};

describe.each(Object.entries(CLIENTS))("%s", (_title, { name, script, variables, path, app, node = 20 }) => {
  test.skipIf(NODE < node)(
    `a streamed tool loop records, and replays on a bare machine (Node ${node} or later)`,
    async () => {
      const cwd = project({ "app.js": COMMON + app });
      const api = await upstream(script);
      const run = (mode, env) =>
        respool(["run", "--mode", mode, "--", process.execPath, "app.js"], {
          cwd,
          env: { HOME: cwd, ...env },
        });

      const recorded = await run("auto", variables(cwd, new URL(api.url).origin));
      expect(recorded, recorded.stderr).toMatchObject({ code: 0, stdout: "It is sunny in Oslo.\n" });
      expect(api.requests.map((request) => request.path).filter((asked) => asked !== "/token")).toEqual([
        path,
        path,
      ]);
      const stored = everythingIn(join(cwd, "recordings"));
      for (const secret of [TOKEN, REFRESH_TOKEN]) expect(stored).not.toContain(secret);
      await api.close();

      // The clients would look for a metadata service or for gcloud only if they found no file of credentials.
      for (const mode of name === "vertex" ? ["strict", "auto"] : ["strict"]) {
        const replayed = await run(mode);
        expect(replayed, replayed.stderr).toMatchObject({ code: 0, stdout: recorded.stdout });
        expect(replayed.stderr).toContain("2 replayed");
        expect(replayed.stderr).not.toContain("Refused");
      }

      const { conversations } = await loadSession("default", { dir: join(cwd, "recordings") });
      expect(conversations).toMatchObject([
        { toolCalls: [{ name: "weather", input: { city: "Oslo" }, status: "ok" }], turns: [{}, {}] },
      ]);
      expect(conversations[0].turns[0].entry.recording.request.upstream).toBe(name);

      const missed = await run("strict", { QUESTION: "Weather in Rome?" });
      expect(missed.code).toBe(1);
      // The app's own error comes before respool's report.
      expect(missed.stderr.split(/^respool: /m)[0]).toContain("No recording matches");
    },
  );
});

test.skipIf(process.platform === "win32")(
  "the ollama command keeps the user's OLLAMA_HOST, except to ask a model",
  async () => {
    const cwd = project({ "bin/ollama": '#!/bin/sh\necho "$1 [$OLLAMA_HOST]"\n' });
    chmodSync(join(cwd, "bin/ollama"), 0o755);
    const env = { PATH: join(cwd, "bin") + delimiter + process.env.PATH, OLLAMA_HOST: ":9" };
    const script = "ollama serve; ollama pull x; OLLAMA_HOST=:8 ollama list; ollama run x";
    const { stdout } = await respool(["run", "--mode", "strict", "--", "sh", "-c", script], { cwd, env });
    expect(stdout).toMatch(/^serve \[:9\]\npull \[:9\]\nlist \[:8\]\nrun \[http:.*\/u\/ollama\]\n$/);
  },
);
