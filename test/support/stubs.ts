import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { callProxy } from "../../src/client/proxy.ts";
import { withRunScope } from "../../src/client/scope.ts";
import { API_KEY, proxy, temporaryDir } from "./setting.ts";

/** Runs `app` as one test's run, with the official SDKs. It gives the run's report and the app's `result`. */
export async function inRun({ capture, session = "s", ...options }, app) {
  const upstreams = {
    anthropic: options.upstream ?? "http://127.0.0.1:9",
    gemini: options.upstream ?? "http://127.0.0.1:9",
  };
  const started = await proxy({ dir: temporaryDir(), upstreams, ...options });
  const root = started.url.replace(/\/v1$/, "");
  const { id, url } = await callProxy(root, "runs", { session, capture });
  const result = await withRunScope({ proxy: root, runId: id }, () =>
    app({ ...started, ...clientsAt(url), url }),
  );
  return { result, logs: started.logs, ...(await callProxy(root, `runs/${id}/finish`, { passed: true })) };
}

function clientsAt(url) {
  const at = (name) => url.replace(/v1$/, `u/${name}`);
  return {
    openai: new OpenAI({ baseURL: url, apiKey: API_KEY, maxRetries: 0 }),
    anthropic: new Anthropic({ baseURL: at("anthropic"), apiKey: API_KEY, maxRetries: 0 }),
    gemini: new GoogleGenAI({
      apiKey: API_KEY,
      httpOptions: { baseUrl: at("gemini"), retryOptions: { attempts: 1 } },
    }),
  };
}

/** Less what the stream helpers add of their own. */
export const asSent = (value) =>
  JSON.parse(
    JSON.stringify(value, (name, entry) =>
      /^(parsed\w*|output_parsed|sdkHttpResponse)$/.test(name) ? undefined : entry,
    ),
  );

const messages = [{ role: "user", content: "Weather in Oslo?" }];
const responsesBody = { model: "gpt-5", input: messages };
const messageBody = { model: "claude-opus-5", max_tokens: 99, messages };
const contentBody = { model: "gemini-2.5-flash", contents: "Weather in Oslo?" };

/** Gemini's SDK has no helper that joins chunks. */
async function joined(stream) {
  const parts = [];
  let last = {};
  for await (last of stream) {
    for (const part of last.candidates[0].content.parts) {
      const continues = part.text && parts.at(-1)?.text && parts.at(-1).thought === part.thought;
      parts.push(continues ? { ...part, text: parts.pop().text + part.text } : part);
    }
  }
  last.candidates[0].content.parts = parts;
  return last;
}

/** For each dialect, one question through the SDK's plain call and through its stream helper. */
export const CALLS = {
  responses: {
    plain: ({ openai }) => openai.responses.create(responsesBody),
    streamed: ({ openai }) => openai.responses.stream(responsesBody).finalResponse(),
  },
  chat: {
    plain: ({ openai }) => openai.chat.completions.create({ model: "gpt-5", messages }),
    streamed: ({ openai }) =>
      openai.chat.completions
        .stream({ model: "gpt-5", messages, stream_options: { include_usage: true } })
        .finalChatCompletion(),
  },
  anthropic: {
    plain: ({ anthropic }) => anthropic.messages.create(messageBody),
    streamed: ({ anthropic }) => anthropic.messages.stream(messageBody).finalMessage(),
  },
  gemini: {
    plain: ({ gemini }) => gemini.models.generateContent(contentBody),
    streamed: async ({ gemini }) => joined(await gemini.models.generateContentStream(contentBody)),
  },
};
