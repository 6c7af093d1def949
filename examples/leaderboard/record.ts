// Records the example afresh against the tests' scripted upstream. Run it in this folder.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import OpenAI from "openai";
import { startProxy } from "respool";
import { calls } from "../../test/support/replies.ts";
import { startUpstream } from "../../test/support/upstream.ts";

const lookUp = calls("look_up_order", { orderId: 41 });
// For each last message: what the captured assistant, the careful model and the hasty one say to it.
const script = {
  "How long do I have to return a lamp?": [
    "You have 30 days.",
    "You have 30 days from delivery.",
    "A while.",
  ],
  "Do you ship to Norway?": Array(3).fill("Yes, we ship to Norway."),
  "Do you ship to Peru?": ["No, only to Europe.", "No, sorry, we ship only within Europe.", "No."],
  "Can I return a lamp after six weeks?": [
    "No, the limit is 30 days.",
    "No, returns close after 30 days.",
    "Maybe.",
  ],
  "Do you ship to Portugal?": ["Yes, we do.", "Yes, we ship to all of Europe.", "Yes."],
  "Can I return a lamp I got last week?": ["Yes, you can.", "Yes, you have about three weeks left.", "Sure."],
  "Where is order 41?": [lookUp, lookUp, "Soon."],
  "shipped, due on Friday": ["It has shipped.", "It has shipped, and is due on Friday.", "Shipped."],
  "Are you up?": ["Yes."],
};

/** The scripted judge prefers the longer answer. */
function verdict(prompt) {
  const [a, b] = [...prompt.matchAll(/<answer_.>(.*?)<\/answer_/gs)].map(([, answer]) => answer.length);
  return `Scripted verdict: [[${a === b ? "A=B" : a > b ? "A>B" : "B>A"}]]`;
}

const upstream = await startUpstream(({ body: { input, messages, model } }) => {
  if (input) return script[input[0].output ?? input][0];
  const { content } = messages.at(-1);
  return script[content]?.[model.endsWith("careful") ? 1 : 2] ?? verdict(content);
});

for (const folder of [
  "../../recordings/leaderboard-traffic",
  "../../recordings/leaderboard.test.ts",
  "eval-baselines",
])
  rmSync(folder, { recursive: true, force: true });
Object.assign(process.env, {
  OPENAI_API_KEY: "scripted",
  FIREWORKS_BASE_URL: upstream.url,
  RESPOOL_MODE: "auto",
  RESPOOL_UPSTREAM: upstream.url,
  RESPOOL_NOTE: "Recorded against a scripted upstream, not OpenAI or Fireworks.",
});

// First the traffic of a shop's assistant, which the evaluation then reads.
const proxy = await startProxy({ session: "leaderboard-traffic" });
const parameters = { type: "object", properties: { orderId: { type: "integer" } } };
const ask = (input, rest = {}) =>
  new OpenAI({ baseURL: proxy.url }).responses.create({
    model: "gpt-5-mini",
    instructions:
      "You help a lamp shop's customers. Returns are open for 30 days, and we ship to all of Europe.",
    tools: [{ type: "function", name: "look_up_order", parameters, strict: false }],
    input,
    metadata: { channel: "shop" },
    ...rest,
  });
const questions = Object.keys(script);
for (const question of questions.slice(0, 6)) await ask(question);
const { id } = await ask(questions[6]);
await ask([{ type: "function_call_output", call_id: lookUp.call_id, output: questions[7] }], {
  previous_response_id: id,
});
await ask(questions[8], { metadata: { channel: "monitoring" } });
await proxy.close();

const vitest = spawn(process.execPath, ["../../node_modules/vitest/vitest.mjs", "run"], { stdio: "inherit" });
[process.exitCode] = await once(vitest, "exit");
await upstream.close();
