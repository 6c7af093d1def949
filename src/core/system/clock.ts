let latest = 0;

/** The time in milliseconds. Within one millisecond it rises by thousandths, so that no two readings are the same. */
export function preciseNow(): number {
  latest = Math.max(Date.now() * 1000, latest + 1);
  return latest / 1000;
}
