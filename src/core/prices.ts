import { createRequire } from "node:module";
import type * as PriceList from "@pydantic/genai-prices";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import type { Usage } from "./turn.js";

const dollars = z.number().min(0);
export const pricesSchema = z.record(
  z.string(),
  z.strictObject({ input: dollars, output: dollars, cachedInput: dollars.optional() }),
);

/** By model, in dollars for a million tokens. These come before the built-in list. */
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

const DAY_MS = 86_400_000;

let priceList: typeof PriceList | undefined;

/** A snapshot such as `gpt-4.1-2025-04-14` is the model `gpt-4.1`. */
export const withoutSnapshotDate = (model: string): string => model.replace(/-(\d{4}-\d\d-\d\d|\d{8})$/, "");

function askList(model: string, usage: Usage, at: Date, upstream?: string): PriceList.PriceCalculationResult {
  // Loaded on first need, since it takes as long as the rest of a proxy's start.
  priceList ??= createRequire(import.meta.url)("@pydantic/genai-prices") as typeof PriceList;
  const counts = {
    input_tokens: usage.inputTokens,
    cache_read_tokens: usage.cachedTokens,
    cache_write_tokens: usage.cacheWriteTokens ?? 0,
    output_tokens: usage.outputTokens,
    output_reasoning_tokens: usage.reasoningTokens,
  };
  // Another provider has its own price for a model, or none, as when it is a local server.
  const providers = upstream ? [upstream, upstream.replace(/_ai$/, "")] : [undefined, "openai"];
  for (const providerId of providers) {
    const found = priceList.calcPrice(counts, model, { providerId, timestamp: at });
    // The list also names models whose price it does not know.
    if (found && Object.keys(found.model_price).length > 0) return found;
  }
  return null;
}

/** Whether a call's cost follows from the day's rates for input, cache and output alone. */
const hasPlainRates = ({ model, model_price }: PriceList.PriceCalculation): boolean =>
  !model_price.requests_kcount &&
  model_price.output_reasoning_mtok === undefined &&
  !JSON.stringify(model.prices).includes("time_of_date");

function costAt(rates: PriceList.ModelPrice, usage: Usage): Cost | undefined {
  const usd = (rate: PriceList.ModelPrice[string] = 0, tokens: number): number => {
    if (typeof rate === "number") return (rate * tokens) / 1e6;
    return usd(rate.tiers.findLast(({ start }) => usage.inputTokens > start)?.price ?? rate.base, tokens);
  };
  const read = rates.cache_read_mtok === undefined ? 0 : usage.cachedTokens;
  const written = rates.cache_write_mtok === undefined ? 0 : (usage.cacheWriteTokens ?? 0);
  const fresh = usage.inputTokens - read - written;
  if (Math.min(fresh, read, written, usage.outputTokens) < 0) return undefined;
  const inputUsd =
    usd(rates.input_mtok, fresh) + usd(rates.cache_write_mtok, written) + usd(rates.cache_read_mtok, read);
  const outputUsd = usd(rates.output_mtok, usage.outputTokens);
  return { inputUsd, outputUsd, totalUsd: inputUsd + outputUsd };
}

/** The list checks a model's prices anew for each call, which takes a third as long as replaying it. */
const ratesByDay = new LRUCache<string, PriceList.ModelPrice>({ max: 1000 });

function listedCost(model: string, usage: Usage, { upstream, at }: PricedCall): Cost | undefined {
  const time = new Date(at ?? Date.now());
  const key = JSON.stringify([model, upstream, Math.floor(time.getTime() / DAY_MS)]);
  const rates = ratesByDay.get(key);
  if (rates) return costAt(rates, usage);
  const found = askList(model, usage, time, upstream);
  if (!found) return undefined;
  const own = hasPlainRates(found) && costAt(found.model_price, usage);
  // A later list may price a model in a way that `costAt` does not know.
  if (!own || Math.abs(own.totalUsd - found.total_price) > found.total_price * 1e-9)
    return { inputUsd: found.input_price, outputUsd: found.output_price, totalUsd: found.total_price };
  ratesByDay.set(key, found.model_price);
  return own;
}

/** Nothing when the price or the usage is unknown. It never uses the network. */
export function costOf(call: PricedCall, prices: Prices = {}): Cost | undefined {
  const { model, upstream } = call;
  if (!model || !call.usage?.totalTokens) return undefined;
  const { inputTokens, cachedTokens, totalTokens } = call.usage;
  // Some providers count reasoning in the total alone, and bill it as output all the same.
  const outputTokens = Math.max(call.usage.outputTokens, totalTokens - inputTokens);
  const names = [model, withoutSnapshotDate(model)];
  const own = [...(upstream ? names.map((name) => `${upstream}/${name}`) : []), ...names].find((name) =>
    Object.hasOwn(prices, name),
  );
  const price = own === undefined ? undefined : prices[own];
  if (price) {
    const { input, output, cachedInput = input } = price;
    const inputUsd = ((inputTokens - cachedTokens) * input + cachedTokens * cachedInput) / 1e6;
    const outputUsd = (outputTokens * output) / 1e6;
    return { inputUsd, outputUsd, totalUsd: inputUsd + outputUsd };
  }
  try {
    return listedCost(model, { ...call.usage, outputTokens }, call);
  } catch {
    // The list refuses counts that contradict each other, and those have no price.
    return undefined;
  }
}
