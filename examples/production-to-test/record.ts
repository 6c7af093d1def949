// Captures the example's three conversations afresh, against the tests' scripted upstream.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setDefaultOpenAIClient } from "@openai/agents";
import OpenAI from "openai";
import { startProxy } from "respool";
import { calls } from "../../test/support/replies.ts";
import { startUpstream } from "../../test/support/upstream.ts";
import { chat } from "./app.js";

/** This model does not read what came of a refund. */
function scriptedModel({ body: { input } }) {
  const orderId = Number(/rder (\d+)/.exec(JSON.stringify(input))?.[1]);
  const last = input.at(-1);
  if (!orderId) return "Hello. How can I help?";
  if (last.role === "user")
    return calls(/refund/.test(JSON.stringify(last)) ? "issue_refund" : "look_up_order", { orderId });
  const { item, daysLate, email } = JSON.parse(last.output);
  return item
    ? `Your ${item} is ${daysLate} days late. We wrote to ${email}.`
    : "Done. The money is on its way back to you.";
}

const dir = join(import.meta.dirname, "recordings");
rmSync(dir, { recursive: true, force: true });
const upstream = await startUpstream(scriptedModel);
const note = "Captured against a scripted upstream, not OpenAI.";
const proxy = await startProxy({ dir, mode: "capture", session: "production", upstream: upstream.url, note });
// Only the model's calls go through the proxy, as with a service that has just its base URL changed.
setDefaultOpenAIClient(new OpenAI({ baseURL: proxy.url, apiKey: "scripted" }));
await Promise.all([
  chat(["Hi", "Where is order 41?", "Then refund it, please."]),
  chat(["Hi", "Where is order 52?", "I would like a refund."]),
  chat(["Hi"]),
]);
await proxy.close();
await upstream.close();
