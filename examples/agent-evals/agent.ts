import { Agent, tool } from "@openai/agents";
import { z } from "zod";

/** Stands for a carrier's API: it gives a new reference each time, so only a replay can repeat it. */
export const trackParcel = tool({
  name: "track_parcel",
  description: "Find out where a parcel is.",
  parameters: z.object({ parcelId: z.string() }),
  async execute({ parcelId }) {
    console.log(`Asking the carrier about ${parcelId}`);
    return { parcelId, depot: "Leeds", daysLate: 3, reference: crypto.randomUUID() };
  },
});

export const createParcelAgent = (extraInstructions = "") =>
  new Agent({
    name: "parcel desk",
    instructions: `Track the customer's parcel, then say how it is doing. ${extraInstructions}`.trim(),
    model: "gpt-4.1-mini",
    tools: [trackParcel],
    outputType: z.object({ status: z.enum(["on_time", "late"]), reply: z.string() }),
  });
