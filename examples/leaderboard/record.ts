// Records the example afresh against the tests' scripted upstream. Run it in this folder.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import OpenAI from "openai";
import { startProxy } from "respool";
import { calls, responseFor, says } from "../../test/support/replies.ts";
import { sendJson, startUpstream } from "../../test/support/upstream.ts";

const lookUp = calls("look_up_order", { orderId: 41 });
const captured = [
  ["resp_123", says("You have 30 days.")],
  ["resp_456", says("Yes, we ship to Norway.")],
  ["resp_788", lookUp],
  ["resp_789", says("It has shipped.")],
];
// What each model says to the last message.
const answers = {
  "How long do I have to return a lamp?": { careful: "You have 30 days from delivery.", hasty: "A while." },
  "Do you ship to Norway?": { careful: "Yes, we ship to Norway.", hasty: "Yes, we ship to Norway." },
  "Where is order 41?": { careful: lookUp, hasty: "Soon." },
  "shipped, due on Friday": { careful: "It has shipped, and is due on Friday.", hasty: "Shipped." },
};

/** The scripted judge prefers the longer answer. */
function verdict(prompt) {
  const [a, b] = [...prompt.matchAll(/<answer_.>(.*?)<\/answer_/gs)].map(([, answer]) => answer.length);
  return `Scripted verdict: [[${a === b ? "A=B" : a > b ? "A>B" : "B>A"}]]`;
}

const upstream = await startUpstream(({ path, body, response }) => {
  if (path.endsWith("/responses")) {
    const [id, output] = captured.shift();
    return sendJson(response, { ...responseFor(body, [output]), id });
  }
  const { content } = body.messages.at(-1);
  return answers[content]?.[body.model.split("/").at(-1)] ?? verdict(content);
});

for (const folder of ["leaderboard-traffic", "leaderboard.test.ts"])
  rmSync(`../../recordings/${folder}`, { recursive: true, force: true });
Object.assign(process.env, {
  OPENAI_API_KEY: "scripted",
  FIREWORKS_BASE_URL: upstream.url,
  RESPOOL_MODE: "auto",
  RESPOOL_UPSTREAM: upstream.url,
  RESPOOL_NOTE: "Recorded against a scripted upstream, not OpenAI or Fireworks.",
});

// First the traffic of a shop's assistant, which the evaluation then reads by its ids.
const proxy = await startProxy({ session: "leaderboard-traffic" });
const parameters = { type: "object", properties: { orderId: { type: "integer" } } };
const ask = (input, previous_response_id = undefined) =>
  new OpenAI({ baseURL: proxy.url }).responses.create({
    model: "gpt-5-mini",
    instructions:
      "You help a lamp shop's customers. Returns are open for 30 days, and we ship to all of Europe.",
    tools: [{ type: "function", name: "look_up_order", parameters, strict: false }],
    input,
    previous_response_id,
  });
const questions = Object.keys(answers);
for (const question of questions.slice(0, 3)) await ask(question);
await ask([{ type: "function_call_output", call_id: lookUp.call_id, output: questions[3] }], "resp_788");
await proxy.close();

const vitest = spawn(process.execPath, ["../../node_modules/vitest/vitest.mjs", "run"], { stdio: "inherit" });
[process.exitCode] = await once(vitest, "exit");
await upstream.close();
