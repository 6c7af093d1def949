// The shop's own systems, which a test must never reach.
const orders = {
  41: { item: "kettle", total: 38, daysLate: 9, email: "ada@mail.test" },
  52: { item: "lamp", total: 64, daysLate: 12, email: "bo@mail.test" },
};

export const findOrder = async ({ orderId }) => orders[orderId] ?? "No such order.";

export async function refund({ orderId }) {
  console.log(`(really refunding order ${orderId})`);
  return orderId === 41 ? { status: "declined", reason: "The card has expired." } : { status: "paid" };
}
