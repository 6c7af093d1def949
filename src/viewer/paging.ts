import { RespoolError } from "../core/errors.js";
import { PAGE_SIZE, type Page } from "./wire.js";

/** The fields of a request's address. */
export type Query = Partial<Record<string, string>>;

export function numberIn(query: Query, name: string): number | undefined {
  const text = query[name];
  if (!text) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new RespoolError(
    "bad_query",
    `${name} in the address must be a whole number. Correct it or leave it out.`,
  );
}

/** An offset past the end, as in an old link, gives the last page. */
export function pageOf<Row>(all: Row[], wanted = 0, size = PAGE_SIZE): Page<Row> {
  const offset = wanted < all.length ? wanted : Math.max(0, Math.ceil(all.length / size) - 1) * size;
  return { total: all.length, offset, rows: all.slice(offset, offset + size) };
}
