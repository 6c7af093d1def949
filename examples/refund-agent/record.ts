// Records the example afresh against the tests' scripted upstream.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { calls } from "../../test/support/replies.ts";
import { startUpstream } from "../../test/support/upstream.ts";

const upstream = await startUpstream(({ body }) => {
  const results = body.input.filter(({ type }) => type === "function_call_output");
  const [order, refund] = results.map(({ output }) => JSON.parse(output));
  if (!order) return calls("look_up_order", { orderId: 41 });
  if (!refund) return calls("issue_refund", { orderId: 41, amount: order.total });
  return `Your ${order.item} is ${order.daysLate} days late, so I have refunded $${order.total}. The reference is ${refund.reference}.`;
});

rmSync("recordings/refund-agent", { recursive: true, force: true });
const env = {
  ...process.env,
  OPENAI_API_KEY: "scripted",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  RESPOOL_MODE: "auto",
  RESPOOL_SESSION: "refund-agent",
  RESPOOL_UPSTREAM: upstream.url,
  RESPOOL_NOTE: "Recorded against a scripted upstream, not OpenAI.",
};
const command = ["dist/cli/main.js", "run", "--", process.execPath, "examples/refund-agent/app.js"];
[process.exitCode] = await once(spawn(process.execPath, command, { env, stdio: "inherit" }), "exit");
await upstream.close();
