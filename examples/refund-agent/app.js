import { randomUUID } from "node:crypto";
import { Agent, run, tool } from "@openai/agents";
import { replayTool } from "respool";
import { z } from "zod";

const orders = { 41: { item: "kettle", total: 38, daysLate: 9 } };

// This tool gives the same result every time, so it can simply run.
const lookUpOrder = tool({
  name: "look_up_order",
  description: "Get an order's item, total and delay.",
  parameters: z.object({ orderId: z.number() }),
  execute: ({ orderId }) => orders[orderId] ?? "No such order.",
});

// This one has a side effect and a random result, so it is replayed too.
const issueRefund = tool({
  name: "issue_refund",
  description: "Refund an order.",
  parameters: z.object({ orderId: z.number(), amount: z.number() }),
  execute: replayTool("issue_refund", async ({ orderId, amount }) => {
    console.log(`(paying back $${amount} for order ${orderId})`);
    return { reference: randomUUID().slice(0, 8) };
  }),
});

const agent = new Agent({
  name: "Refunds",
  model: "gpt-5-mini",
  instructions: "Refund orders in full when they are more than a week late. Quote the refund's reference.",
  tools: [lookUpOrder, issueRefund],
});

const question = process.argv[2] ?? "Order 41 still has not arrived. Can I have my money back?";
console.log(`> ${question}`);
console.log((await run(agent, question)).finalOutput);
