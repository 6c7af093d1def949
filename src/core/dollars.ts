/** One call often costs less than a cent, and must not read as free. `Intl` would take 20 ms to load. */
export function formatUsd(usd: number): string {
  const [digits, exponent] = usd.toExponential().split("e").map(Number) as [number, number];
  const isSmall = usd > 0 && usd < 0.1;
  const decimals = isSmall ? 1 - exponent : 2;
  // The point is moved in the text, since multiplying could turn a half into just under one.
  const rounded = Math.round(Number(`${digits}e${exponent + decimals}`)) / 10 ** decimals;
  const text = rounded.toFixed(Math.min(decimals, 100));
  return `$${isSmall ? text.replace(/0+$/, "") : text.replace(/\B(?=(\d{3})+\.)/g, ",")}`;
}

/** What some calls cost together. */
export interface TotalCost {
  /** Of those that have a price. Absent when none has. */
  costUsd?: number;
  /** How many used tokens at an unknown price. */
  unpriced: number;
}

export function addCosts(parts: TotalCost[]): TotalCost {
  const known = parts.flatMap(({ costUsd }) => costUsd ?? []);
  return {
    costUsd: known.length > 0 ? Number(known.reduce((sum, usd) => sum + usd).toFixed(12)) : undefined,
    unpriced: parts.reduce((sum, { unpriced }) => sum + unpriced, 0),
  };
}

/** A `+` says that it leaves out calls with no price. */
export const formatCost = ({ costUsd, unpriced }: TotalCost): string | undefined =>
  costUsd === undefined ? undefined : formatUsd(costUsd) + (unpriced > 0 ? "+" : "");

export const formatSaved = ({
  usdSaved,
  unpriced,
}: {
  usdSaved: number;
  unpriced: number;
}): string | undefined => formatCost({ costUsd: usdSaved || undefined, unpriced });
