// The formats are made on first use, since the first one loads the locale's data, which would slow every start.
let cents: Intl.NumberFormat | undefined;
let small: Intl.NumberFormat | undefined;
const USD = { style: "currency", currency: "USD" } as const;

/** One call often costs less than a cent, and must not read as free. */
export function formatUsd(usd: number): string {
  cents ??= new Intl.NumberFormat("en", USD);
  small ??= new Intl.NumberFormat("en", { ...USD, maximumSignificantDigits: 2 });
  return (usd > 0 && usd < 0.1 ? small : cents).format(usd);
}

/** What some calls cost together. */
export interface TotalCost {
  /** The cost of the calls that have a price. It is absent when none has. */
  costUsd?: number;
  /** The number of calls that used tokens at an unknown price. */
  unpriced: number;
}

export function addCosts(parts: TotalCost[]): TotalCost {
  const known = parts.flatMap(({ costUsd }) => costUsd ?? []);
  return {
    costUsd: known.length > 0 ? Number(known.reduce((sum, usd) => sum + usd).toFixed(12)) : undefined,
    unpriced: parts.reduce((sum, { unpriced }) => sum + unpriced, 0),
  };
}

/** Formats a total. A `+` after it says that calls with no price are left out. */
export const formatCost = ({ costUsd, unpriced }: TotalCost): string | undefined =>
  costUsd === undefined ? undefined : formatUsd(costUsd) + (unpriced > 0 ? "+" : "");

export const formatSaved = ({
  usdSaved,
  unpriced,
}: {
  usdSaved: number;
  unpriced: number;
}): string | undefined => formatCost({ costUsd: usdSaved || undefined, unpriced });
