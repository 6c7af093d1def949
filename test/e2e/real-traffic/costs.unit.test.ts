import { calcPrice, extractUsage, findProvider } from "@pydantic/genai-prices";
import { expect, test } from "vitest";
import { dialectOf, recordedSpending } from "../../../src/dialects/index.ts";
import { cassetteEntries } from "../../support/real-traffic/cassette-session.ts";
import { loadAllCassettes, loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";

/** The library has no reader for Gemini's Interactions or for Ollama, so their plain counts are priced. */
const readableClouds = loadCassettes("clouds").filter(({ tags }) => ["bedrock", "vertex"].includes(tags[0]));
const FLAVORS = [
  [/\/responses/, "responses"],
  [/\/completions/, "chat"],
  [/\/embeddings/, "embeddings"],
  [/\/images\//, "images"],
  [/\/transcriptions/, "realtime"],
];

/** What the library says of a whole reply, told only who served it and on which route. */
function listPrice({ request, response, summary, recordedAt }) {
  const reply = dialectOf(request).reader.fold(response);
  const providerId = request.upstream ?? "openai";
  const isClaudeAtCloud = providerId !== "anthropic" && reply.type === "message";
  const flavor = isClaudeAtCloud ? "anthropic" : FLAVORS.find(([route]) => route.test(request.path))?.[1];
  const options = {
    providerId,
    timestamp: new Date(recordedAt),
    priceContext: reply.service_tier ? { service_tier: reply.service_tier } : undefined,
  };
  const extras = (reply.usage?.iterations ?? []).filter(({ type }) => type !== "message");
  const prices = [reply, ...extras.map((usage) => ({ model: usage.model, usage }))].map((part) => {
    const { model, usage } = extractUsage(findProvider({ providerId }), { ...part, response: part }, flavor);
    // A model that the list does not know may be a snapshot of the one that was asked for.
    const priceAs = (name) => calcPrice(usage, name ?? summary.model, options)?.total_price;
    return priceAs(model) ?? priceAs(request.body?.model);
  });
  return prices.includes(undefined) ? undefined : prices.reduce((sum, price) => sum + price);
}

test.skipIf(!trafficDir)(
  "every real call costs what genai-prices says (needs RESPOOL_TRAFFIC)",
  async () => {
    const entries = await Promise.all(
      [...loadAllCassettes(), ...loadCassettes("providers"), ...readableClouds].map(cassetteEntries),
    );
    const differing = [];
    let compared = 0;
    for (const { recording } of entries.flat()) {
      if (!recording.summary.tokens) continue;
      const { costUsd } = recordedSpending(recording);
      try {
        const expected = listPrice(recording);
        if (expected !== undefined) compared++;
        if (costUsd !== expected) differing.push(`${recording.session}: ${costUsd}, not ${expected}`);
      } catch (error) {
        // The library refuses counts that contradict each other, and those have no price here either.
        if (costUsd !== undefined) differing.push(`${recording.session}: ${costUsd}, but ${error.message}`);
      }
    }
    expect(differing).toEqual([]);
    expect(compared).toBeGreaterThan(2700);
  },
  60_000,
);
