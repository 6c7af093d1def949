// Runs of an app over one recordings folder, in this process. The model never gives the same answer twice.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { resolveSettings } from "../../../src/config/settings.ts";
import { startServer } from "../../../src/server/server.ts";
import { recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { sendContent, sendMessage } from "../../support/upstreams/providers.ts";

const user = (content) => ({ role: "user", content });

/** For each dialect, where a request goes and how it is spelled. */
export const REQUESTS = {
  responses: ({ model = "m", instructions, question = "Hi", ...rest }) => [
    "/v1/responses",
    { model, instructions, input: [user(question)], ...rest },
  ],
  chat: ({ model = "m", instructions, question = "Hi", ...rest }) => [
    "/v1/chat/completions",
    { model, messages: [{ role: "system", content: instructions }, user(question)], ...rest },
  ],
  anthropic: ({ model = "m", instructions, question = "Hi", ...rest }) => [
    "/u/anthropic/v1/messages",
    { model, max_tokens: 99, system: instructions, messages: [user(question)], ...rest },
  ],
  gemini: ({ model = "m", instructions, question = "Hi", stream, ...rest }) => [
    `/u/gemini/v1beta/models/${model}:${stream ? "streamGenerateContent?alt=sse" : "generateContent"}`,
    {
      systemInstruction: { parts: [{ text: instructions }] },
      contents: [{ role: "user", parts: [{ text: question }] }],
      ...rest,
    },
  ],
};

function numberedAnswer(call) {
  const text = `Answer ${call.number}`;
  if (call.path.endsWith("/messages")) return void sendMessage(call, [{ type: "text", text }]);
  return call.path.includes("enerateContent") ? void sendContent(call, [{ text }]) : text;
}

export async function suite(script = numberedAnswer, rules = {}, given = undefined) {
  const dir = temporaryDir();
  const live = given ?? (await upstream(script));
  const origin = live.url.replace(/\/v1$/, "");
  const upstreams = { anthropic: origin, gemini: origin };

  async function withServer(settings, work) {
    const chosen = { config: false, dir, upstream: live.url, upstreams, ...rules, ...settings };
    const server = await startServer(await resolveSettings(chosen), { log() {} });
    return work((...given) => runIn(server, ...given)).finally(() => server.close({}));
  }

  async function runIn(server, mode, app, { passed = true, ...options } = {}) {
    const opened = server.engine.open({ session: "s", mode, repeat: "next", ...options });
    const base = server.url.replace("/v1", `/r/${opened.id}`);
    async function post([path, body], headers = {}) {
      const reply = await fetch(base + path, {
        method: "POST",
        headers: { "content-type": "application/json", authorization: "Bearer test", ...headers },
        body: JSON.stringify(body),
      });
      return { outcome: reply.headers.get("x-respool"), text: await reply.text() };
    }
    const ask = (fields, headers) => post(REQUESTS.responses(fields), headers);
    const result = await app({ post, ask, url: `${base}/v1` });
    return { result, ...(await server.engine.finish(opened, { passed })) };
  }

  const run = (mode, app, { settings, ...options } = {}) =>
    withServer(settings, (runOne) => runOne(mode, app, options));
  const files = (): Record<string, string> =>
    Object.fromEntries(
      recordingsIn(dir)
        .filter((file) => file.endsWith(".json"))
        .map((file) => [file, readFileSync(join(dir, file), "utf8")]),
    );
  const marks = () => Object.values(files()).map((text) => JSON.parse(text).accepted);
  return { dir, live, run, withServer, files, marks };
}

/** An app that sends these requests to the Responses API, one after the other. */
export const asks =
  (...requests) =>
  async ({ ask }) => {
    const replies = [];
    for (const fields of requests) replies.push(await ask(fields));
    return replies;
  };

export const outcomesOf = ({ result }) => [result].flat().map(({ outcome }) => outcome);
export const textsOf = ({ result }) => [result].flat().map(({ text }) => text);
