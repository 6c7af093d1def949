import { calls } from "../../test/support/replies.ts";

export function scriptedModel({ body: { input } }) {
  if (typeof input === "string") return input.includes("charged") ? "billing" : "shipping";
  const refund = input.find(({ type }) => type === "function_call_output");
  if (!refund) return calls("issue_refund", { order_id: 41, amount: 38 });
  return `I have refunded $38. The reference is ${/RF-\w+/.exec(refund.output)}.`;
}
