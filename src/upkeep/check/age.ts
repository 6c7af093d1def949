import { RespoolError } from "../../core/errors.js";

const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;
const UNITS: Record<string, number> = { s: 1000, h: 60 * MINUTE, d: DAY, w: 7 * DAY, y: 365 * DAY };

/** In milliseconds. There is no `m`, which could be minutes or months. */
export function parseAge(text: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?)([shdwy]?)$/.exec(text) ?? [];
  if (count === undefined) {
    throw new RespoolError(
      "bad_config",
      `Invalid flag. --max-age: ${JSON.stringify(text)} is no age. Write days, or a number with s, h, d, w or y, such as 90d.`,
    );
  }
  return Number(count) * (UNITS[unit ?? ""] ?? DAY);
}
