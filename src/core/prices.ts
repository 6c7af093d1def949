import { createRequire } from "node:module";
import type * as PriceList from "@pydantic/genai-prices";
import * as z from "zod";
import { orNothing } from "./errors.js";
import { isOrigin } from "./http/exchange.js";
import { asString, type JsonObject } from "./json/values.js";
import type { Billing, Turn, Usage } from "./turn.js";

const dollars = z.number().min(0);
export const pricesSchema = z.record(
  z.string(),
  z.strictObject({ input: dollars, output: dollars, cachedInput: dollars.optional() }),
);

/** The user's prices by model, in dollars for a million tokens. They come before the built-in list. */
export type Prices = z.output<typeof pricesSchema>;

export interface PricedCall extends Pick<Turn, "model" | "usage" | "billing"> {
  /** The request's name for the model, such as an alias or a deployment. */
  askedModel?: string;
  /** The name of a configured upstream, or an intercepted host's origin. Absent for the default one. */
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

/** Describes the user's own price for a model as a provider whose one model matches any name. */
function usersProvider(model: string, upstream: string | undefined, prices: Prices): PriceList.Provider[] {
  const names = [model, withoutSnapshotDate(model)];
  const qualifiedNames = upstream ? names.map((name) => `${upstream}/${name}`) : [];
  const name = [...qualifiedNames, ...names].find((each) => Object.hasOwn(prices, each));
  const price = name === undefined ? undefined : prices[name];
  if (!price) return [];
  const rates = { input_mtok: price.input, output_mtok: price.output, cache_read_mtok: price.cachedInput };
  const models = [{ id: model, match: { starts_with: "" }, prices: rates }];
  return [{ id: "user", name: "user", api_pattern: "", models }];
}

/** Lists where to look for a call's price, in order. `models` has the reply's name, and then the request's. */
function priceSources(
  models: string[],
  upstream: string | undefined,
  prices: Prices,
): [string, PriceList.PriceOptions][] {
  // The name that the user gave is the one that their own prices most likely know.
  const [provider] = models.toReversed().flatMap((model) => usersProvider(model, upstream, prices));
  // A named upstream has its own price for a model, or none, as when it is a local server.
  const providerIds = upstream ? [upstream, upstream.replace(/_ai$/, "")] : [undefined, "openai"];
  const options = provider ? [{ provider }] : providerIds.map((providerId) => ({ providerId }));
  return models.flatMap((model) => options.map((each): [string, PriceList.PriceOptions] => [model, each]));
}

/** The library throws on a reply of another shape, and on counts that contradict each other. */
function unlessRefused<T>(ask: (priceList: typeof PriceList) => T): T | undefined {
  const priceList = loadPriceList();
  return orNothing(() => ask(priceList));
}

function extractedCounts(
  reply: JsonObject,
  { provider, flavor }: Billing,
  upstream: string | undefined,
): PriceList.Usage | undefined {
  const read = (providerId: string, asFlavor: string | undefined) =>
    unlessRefused(({ extractUsage, findProvider }) => {
      const found = findProvider({ providerId });
      return found && extractUsage(found, reply, asFlavor).usage;
    });
  if (!upstream || !flavor) return read(provider, flavor);
  // A provider that borrows another's API may count in its own way. Some have chat as their default flavour.
  const own = read(upstream, flavor) ?? (flavor === "chat" ? read(upstream, undefined) : undefined);
  return own ?? read(provider, flavor);
}

const plainCounts = (usage: Usage): PriceList.Usage => ({
  input_tokens: usage.inputTokens,
  cache_read_tokens: usage.cachedTokens,
  cache_write_tokens: usage.cacheWriteTokens ?? 0,
  // Some providers count reasoning in the total alone, and bill it as output all the same.
  output_tokens: Math.max(usage.outputTokens, usage.totalTokens - usage.inputTokens),
  output_reasoning_tokens: usage.reasoningTokens,
});

/** The library's reading of the reply, unless it has none, or one that leaves some of the reply's total unpaid. */
function countsOf(usage: Usage, { billing, upstream }: PricedCall): PriceList.Usage {
  const counts = billing && extractedCounts(billing.reply, billing, upstream);
  const { input_tokens = 0, output_tokens = 0 } = counts ?? {};
  return counts && input_tokens + output_tokens >= usage.totalTokens ? counts : plainCounts(usage);
}

/** The price list knows many providers by their hosts. */
const providerAt = (upstream: string | undefined): string | undefined =>
  (isOrigin(upstream) && loadPriceList().findProvider({ providerApiUrl: `${upstream}/` })?.id) || upstream;

/** Returns nothing when the price or the usage is unknown. It never uses the network. */
export function costOf(call: PricedCall, prices: Prices = {}): Cost | undefined {
  const { usage, billing, at } = call;
  if (!usage?.totalTokens) return undefined;
  const upstream = providerAt(call.upstream);
  const serviceTier = asString(billing?.reply.service_tier);
  const terms = {
    timestamp: new Date(at ?? Date.now()),
    priceContext: serviceTier ? { service_tier: serviceTier } : undefined,
  };
  const priceOf = (counts: PriceList.Usage | undefined, ownModel?: string) => {
    const models = ownModel ? [ownModel] : [call.model, call.askedModel].flatMap((model) => model || []);
    for (const [model, source] of priceSources(models, upstream, prices)) {
      const found =
        counts && unlessRefused(({ calcPrice }) => calcPrice(counts, model, { ...source, ...terms }));
      // The list also names models whose price it does not know.
      if (found && Object.keys(found.model_price).length > 0) return found;
    }
    return undefined;
  };
  const extras = billing?.extras?.map((extra) =>
    priceOf(extractedCounts(extra, billing, upstream), asString(extra.model)),
  );
  const cost = { inputUsd: 0, outputUsd: 0, totalUsd: 0 };
  for (const part of [priceOf(countsOf(usage, { billing, upstream })), ...(extras ?? [])]) {
    if (!part) return undefined;
    cost.inputUsd += part.input_price;
    cost.outputUsd += part.output_price;
    cost.totalUsd += part.total_price;
  }
  return cost;
}
