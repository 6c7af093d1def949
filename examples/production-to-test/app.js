// A shop's support desk, with a fault: it passes on the model's answer even when a refund was declined.
import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import { replayTool } from "respool";
import { z } from "zod";
import { findOrder, refund } from "./shop.js";

setTracingDisabled(true);

const orderTool = (name, description, execute) =>
  tool({
    name,
    description,
    parameters: z.object({ orderId: z.number() }),
    execute: replayTool(name, execute),
  });

const lookUpOrder = orderTool("look_up_order", "Get an order's item, total and delay.", findOrder);
const issueRefund = orderTool("issue_refund", "Refund an order in full.", refund);

const desk = new Agent({
  name: "Support desk",
  model: "gpt-5-mini",
  instructions: "Help customers with their orders. Refund one that is more than a week late.",
  tools: [lookUpOrder, issueRefund],
});

/** Holds one conversation, and returns the last thing that the customer is told. */
export async function chat(messages) {
  let result;
  for (const content of messages)
    result = await run(desk, [...(result?.history ?? []), { role: "user", content }]);
  return result.finalOutput;
}
