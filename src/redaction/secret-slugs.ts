// A file's or a folder's name may hold a secret as a slug, which a search for the value itself does not find.
import { MIN_SECRET_LENGTH } from "../core/credentials.js";
import { REDACTED } from "../matching/placeholders.js";
import type { KnownValues } from "./known-values.js";

const SHORTEST_CUT_SLUG = 39;

function hideSlug(name: string, slug: string): string {
  const starts = name.length >= SHORTEST_CUT_SLUG ? [...name].keys() : [];
  const cut = [...starts].find((at) => name.length - at >= 4 && slug.startsWith(name.slice(at)));
  return (cut === undefined ? name : name.slice(0, cut) + REDACTED).replaceAll(slug, REDACTED);
}

export function hideSlugs(text: string, values: KnownValues): string {
  return text.replace(/[a-z0-9-]+(?=([\w[\]:-]{0,200}\.[0-9a-f]{20}\.)?)/g, (name, key?: string) =>
    values
      .slugsStartingIn(name)
      // A short one may be an ordinary word, so it counts only in a recording's name.
      .filter(({ length }) => key || length >= MIN_SECRET_LENGTH)
      .reduce(hideSlug, name),
  );
}
