import { createRequire } from "node:module";
import type * as PriceList from "@pydantic/genai-prices";
import * as z from "zod";
import type { Usage } from "./turn.js";

const dollars = z.number().min(0);
export const pricesSchema = z.record(
  z.string(),
  z.strictObject({ input: dollars, output: dollars, cachedInput: dollars.optional() }),
);

/** The user's prices by model, in dollars for a million tokens. They come before the built-in list. */
export type Prices = z.output<typeof pricesSchema>;

export interface PricedCall {
  model?: string;
  usage?: Usage;
  /** The name of a configured upstream. Absent for the default one. */
  upstream?: string;
  /** Prices change, so a call costs what it did on its day. */
  at?: string | number;
}

export interface Cost {
  inputUsd: number;
  outputUsd: number;
  totalUsd: number;
}

let loadedList: typeof PriceList | undefined;

/** The list is loaded on first need, since that takes as long as the rest of a proxy's start. */
export function loadPriceList(): typeof PriceList {
  loadedList ??= createRequire(import.meta.url)("@pydantic/genai-prices") as typeof PriceList;
  return loadedList;
}

/** A snapshot such as `gpt-4.1-2025-04-14` is the model `gpt-4.1`. */
export const withoutSnapshotDate = (model: string): string => model.replace(/-(\d{4}-\d\d-\d\d|\d{8})$/, "");

/** Describes the user's own price for a call as a provider whose one model matches any name. */
function usersProvider(
  model: string,
  upstream: string | undefined,
  prices: Prices,
): PriceList.Provider | undefined {
  const names = [model, withoutSnapshotDate(model)];
  const qualifiedNames = upstream ? names.map((name) => `${upstream}/${name}`) : [];
  const name = [...qualifiedNames, ...names].find((each) => Object.hasOwn(prices, each));
  const price = name === undefined ? undefined : prices[name];
  if (!price) return undefined;
  const rates = { input_mtok: price.input, output_mtok: price.output, cache_read_mtok: price.cachedInput };
  const models = [{ id: model, match: { starts_with: "" }, prices: rates }];
  return { id: "user", name: "user", api_pattern: "", models };
}

/** Lists where to look for a call's price, in order. */
function priceSources(model: string, upstream: string | undefined, prices: Prices): PriceList.PriceOptions[] {
  const provider = usersProvider(model, upstream, prices);
  if (provider) return [{ provider }];
  // A named upstream has its own price for a model, or none, as when it is a local server.
  const providerIds = upstream ? [upstream, upstream.replace(/_ai$/, "")] : [undefined, "openai"];
  return providerIds.map((providerId) => ({ providerId }));
}

/** Returns nothing when the price or the usage is unknown. It never uses the network. */
export function costOf({ model, usage, upstream, at }: PricedCall, prices: Prices = {}): Cost | undefined {
  if (!model || !usage?.totalTokens) return undefined;
  const priceList = loadPriceList();
  const counts = {
    input_tokens: usage.inputTokens,
    cache_read_tokens: usage.cachedTokens,
    cache_write_tokens: usage.cacheWriteTokens ?? 0,
    // Some providers count reasoning in the total alone, and bill it as output all the same.
    output_tokens: Math.max(usage.outputTokens, usage.totalTokens - usage.inputTokens),
    output_reasoning_tokens: usage.reasoningTokens,
  };
  const timestamp = new Date(at ?? Date.now());
  try {
    for (const source of priceSources(model, upstream, prices)) {
      const found = priceList.calcPrice(counts, model, { ...source, timestamp });
      // The list also names models whose price it does not know.
      if (found && Object.keys(found.model_price).length > 0)
        return { inputUsd: found.input_price, outputUsd: found.output_price, totalUsd: found.total_price };
    }
  } catch {
    // The library refuses counts that contradict each other, and those have no price.
  }
  return undefined;
}
