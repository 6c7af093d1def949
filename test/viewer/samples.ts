// Scripted sessions that hold one of everything the viewer draws.
import { calls, reasons } from "../support/replies.ts";
import { PIXEL, resultOf, scriptedSession } from "./recorded.ts";

export const REFUND = "support/refunds a late order";
export const HOSTILE = "support/<b>markup";
export const MARKUP = '<script>window.ran = true</script><img src=x onerror="window.ran = true">';
export const ESCAPES = "\x1b[2J\x1b]0;title\x07\rgone\u202e";

const tools = ["lookup_order", "get_policy", "issue_refund"].map((name) => ({ type: "function", name }));

export function refundSession(dir) {
  const session = scriptedSession(dir, REFUND, { daysAgo: 3 });
  const agent = {
    instructions: "You handle refunds. Check the order and the policy first.",
    tools,
    stream: true,
  };
  const lookup = calls("lookup_order", { orderId: 41 });
  const policy = calls("get_policy", { topic: "late delivery" });
  const refund = calls("issue_refund", { orderId: 41, amount: 38 });
  const order = { status: "delivered", daysLate: 9, total: 38 };
  const rule = "Orders more than 7 days late are refunded in full.";

  let input = session.turn(
    { ...agent, input: "Order 41 came nine days late. Can I get my money back?" },
    [reasons("I need the delivery date and the rule for late orders."), lookup, policy],
    1400,
  );
  session.tool("lookup_order", { orderId: 41 }, { output: order }, 320);
  session.tool("get_policy", { topic: "late delivery" }, { output: rule }, 90);
  input = session.turn(
    { ...agent, input: [...input, resultOf(lookup, order), resultOf(policy, rule)] },
    refund,
    900,
  );
  session.tool("issue_refund", { orderId: 41, amount: 38 }, { output: { reference: "RF-2207" } }, 610);
  session.turn(
    { ...agent, input: [...input, resultOf(refund, { reference: "RF-2207" })] },
    "I have refunded the full $38. Your reference is RF-2207.",
    1100,
  );
  return session;
}

export function hostileSession(dir, remoteImage = "https://images.example/cat.png") {
  const call = calls(MARKUP, { text: MARKUP });
  const content = [
    { type: "input_text", text: MARKUP + ESCAPES },
    { type: "input_image", image_url: remoteImage },
    { type: "input_image", image_url: PIXEL },
  ];
  const session = scriptedSession(dir, HOSTILE);
  const input = session.turn({ model: `m${ESCAPES}`, input: [{ role: "user", content }] }, call);
  session.turn(
    { input: [...input, resultOf(call, MARKUP + ESCAPES)], stream: true },
    `![](${remoteImage}) ${MARKUP}`,
  );
  return session;
}

export function smallSessions(dir) {
  const samples = [
    [
      "support/declines an old order",
      "gpt-5",
      "Refund order 12, from last year.",
      "That order is past the 90-day limit.",
    ],
    ["triage/labels a billing question", "gpt-5-mini", "Why was I charged twice?", "billing"],
    ["triage/labels a crash report", "gpt-5-mini", "The app closes when I open settings.", "bug"],
  ];
  return samples.map(([name, model, input, answer], index) => {
    const session = scriptedSession(dir, name, { daysAgo: 5 + index * 4 });
    session.turn({ model, input }, answer, 700);
    return session;
  });
}
