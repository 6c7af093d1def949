import type { Route } from "../core/dialect.js";
import { isOrigin } from "../core/http/exchange.js";

/** Lower-case ASCII words joined by hyphens. */
export function slugify(text: string, length: number): string {
  return text
    .slice(0, length * 4)
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-/, "")
    .slice(0, length)
    .replace(/-$/, "");
}

const LENGTH = 40;

/**
 * The readable half of a file name. It is made only from what is hashed, so one key has one name
 * and a lookup opens one file. That makes it part of the format.
 */
export function requestSlug({ method, path, upstream }: Route, asked: string): string {
  const question = slugify(asked, LENGTH);
  // Windows reserves names such as `con` and `com1`, whatever follows the dot.
  if (question && !/^(con|prn|aux|nul|com\d|lpt\d)$/.test(question)) return question;
  const address = isOrigin(upstream) ? upstream.replace(/^\w+:/, "") + path : path.slice("/v1".length);
  return slugify(`${method} ${address}`, LENGTH);
}

export const toolSlug = (name: string, server?: string): string =>
  slugify(server ? `mcp ${server} ${name}` : `tool ${name}`, LENGTH);

/** How the name of an inferred tool recording begins, so that a list of files tells whether a session has any. */
export const INFERRED_PREFIX = "inferred-tool";

export const inferredSlug = (name: string): string => slugify(`${INFERRED_PREFIX} ${name}`, LENGTH);
