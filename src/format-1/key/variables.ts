// Variables, as format 1 found and numbered them. Frozen: see index.ts.

import { tmpdir } from "node:os";
import { type Json, mapStrings } from "../../core/json/values.js";
import type { Identity } from "../../matching/identity.js";
import type { Rules } from "../../matching/rules.js";
import { byAny, byPattern, byValues, type Find, type Hit, replaceIn, standsAlone } from "./search.js";

const MONTHS = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
const DAY = String.raw`\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?(?:${MONTHS} \d{1,2}(?:st|nd|rd|th)?,?|\d{1,2} ${MONTHS}) \d{4}`;
const TEMP = String.raw`${tmpdir().replace(/[^\w/]/g, "\\$&")}|(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T|(?:/private|/var)?/tmp|[A-Za-z]:\\(?:Users\\[^\\\n]{1,64}\\AppData\\Local|Windows)\\Temp`;
const PRESET_PATTERNS = new Map<unknown, RegExp>([
  ["uuid", /(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![0-9a-f])/i],
  [
    "timestamp",
    new RegExp(
      String.raw`(?<!\d)\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?|${DAY} \d\d:\d\d:\d\d(?: GMT(?:[+-]\d{4})?)?|(?<!\d)\d{1,2}/\d{1,2}/\d{4},? \d{1,2}:\d\d:\d\d(?:\s[AP]M)?`,
    ),
  ],
  ["date", new RegExp(String.raw`(?<!\d)(?:\d{4}-\d\d-\d\d|\d{1,2}/\d{1,2}/\d{4})(?!\d)|${DAY}(?!\d)`)],
  [
    "tmpdir",
    new RegExp(String.raw`(?<![\w.~-])(?:${TEMP})[/\\](?:pytest-of-[\w.-]+[/\\])?\.?[\w-]+(?:\.[\w-]+)*`),
  ],
]);
const FIXED_FIELD =
  /^(type|object|role|status|model|id|call_id|item_id|tool_call_id|file_id|previous_response_id|conversation|obfuscation)$/;

export function withPlaceholders(
  value: Json | undefined,
  rules: Rules["variables"] = {},
  isTool: boolean,
  recorded: Identity["variables"] = {},
): Pick<Identity, "keyed" | "variables"> {
  const named = Object.entries(rules).sort(([a], [b]) => (a < b ? -1 : 1));
  if (value === undefined || named.length === 0) return { keyed: value };
  const finds = named.flatMap(([name, variable]): Find[] => {
    const pattern = variable instanceof RegExp ? variable : PRESET_PATTERNS.get(variable);
    if (pattern && variable !== "tmpdir") return [byPattern(name, pattern)];
    const earlier = (Object.hasOwn(recorded, name) && recorded[name]) || [];
    const literals = byValues(name, pattern ? earlier : [variable as string | string[], earlier].flat());
    const words: Find = (text) => literals(text).filter((hit) => standsAlone(hit, text));
    return pattern ? [byPattern(name, pattern), words] : [words];
  });
  const find = byAny([...finds, byPattern("", /\{\{\w+:\d+\}\}/)]);
  const bound = new Map<string, Map<string, number>>();
  const placeholder = ({ name, value: text }: Hit): string => {
    if (!name) return text.replace(":", ":0");
    const numbers = bound.get(name) ?? new Map<string, number>();
    bound.set(name, numbers.set(text, numbers.get(text) ?? numbers.size + 1));
    return `{{${name}:${numbers.get(text)}}}`;
  };
  const bind = (text: string, field = ""): string =>
    !isTool && FIXED_FIELD.test(field) ? text : replaceIn(text, find, placeholder, field);
  const keyed = mapStrings(value, bind, isTool ? bind : undefined);
  const variables = [...bound].map(([name, numbers]) => [name, [...numbers.keys()]]);
  return { keyed, variables: bound.size ? Object.fromEntries(variables) : undefined };
}
