const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;
const UNITS: Record<string, number> = { s: 1000, h: 60 * MINUTE, d: DAY, w: 7 * DAY, y: 365 * DAY };

/** In milliseconds, or nothing for text that is no age. There is no `m`, which could be minutes or months. */
export function parseAge(text: string): number | undefined {
  const [, count, unit] = /^(\d+(?:\.\d+)?)([shdwy]?)$/.exec(text) ?? [];
  return count === undefined ? undefined : Number(count) * (UNITS[unit ?? ""] ?? DAY);
}

export const notAnAge = (given: unknown): string =>
  `${JSON.stringify(given)} is no age. Write days, or a number with s, h, d, w or y, such as 90d`;
