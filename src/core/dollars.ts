const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const small = new Intl.NumberFormat("en", {
  style: "currency",
  currency: "USD",
  maximumSignificantDigits: 2,
});

/** One call often costs less than a cent, and must not read as free. */
export const formatUsd = (usd: number): string => (usd > 0 && usd < 0.1 ? small : cents).format(usd);
