import { stringValues } from "../../core/json/text.js";
import { parseJson } from "../../core/json/values.js";

export type Hit = { start: number; end: number; value: string; name: string };
export type Find = (text: string) => Hit[];
/** One without a hit is closed to hits. `depth` counts the JSON strings around it. */
type Stretch = { start: number; end: number; hit?: Hit; depth: number };

export function byPattern(name: string, { source, flags }: RegExp): Find {
  const everywhere = new RegExp(source, `${flags.replace(/[gy]/g, "")}g`);
  return (text) =>
    text.search(everywhere) === -1
      ? []
      : [...text.matchAll(everywhere)].flatMap(({ 0: value, index: start }) =>
          value ? { name, value, start, end: start + value.length } : [],
        );
}

export function byValues(name: string, values: Iterable<string>): Find {
  return (text) => {
    const hits: Hit[] = [];
    for (const value of values) {
      for (let at = value ? text.indexOf(value) : -1; at !== -1; at = text.indexOf(value, at + value.length))
        hits.push({ name, value, start: at, end: at + value.length });
    }
    return hits;
  };
}

export function standsAlone({ start, end, value }: Hit, text: string): boolean {
  const runsOn = value.length < 8 ? /^[\p{L}\d]{2}$/u : /^(\d\d|\p{L}\p{L})$/u;
  const isJoint = (at: number): boolean => {
    const edge = text.substring(at - 1, at + 1);
    return runsOn.test(edge) && !/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u.test(edge);
  };
  return value.length >= 32 || !(isJoint(start) || isJoint(end));
}

export const byAny =
  (finds: Find[]): Find =>
  (text) =>
    finds.flatMap((find) => find(text));

const MEDIA_FIELD = /^(file_data|b64_json|partial_image_b64|embedding|audio|base64)$/;

function isClosed(field: string, text: string, find: Find): boolean {
  if (field === "encrypted_content") return true;
  const shortest = MEDIA_FIELD.test(field) ? 32 : field === "result" || field === "data" ? 64 : Infinity;
  if (text.length < shortest || /[^A-Za-z0-9+/=]/.test(text)) return false;
  return text.length > 2048 || !find(text).some(({ value }) => value.length === text.length);
}

function apart(stretches: Stretch[]): Stretch[] {
  const kept: Stretch[] = [];
  for (const stretch of stretches.sort((a, b) => a.start - b.start || b.end - a.end))
    if (stretch.start >= (kept.at(-1)?.end ?? 0)) kept.push(stretch);
  return kept;
}

function stretchesInValues(json: string, find: Find, field: string | undefined): Stretch[] {
  return [...stringValues(json)].flatMap((token) => {
    const written = json.slice(token.start + 1, token.end - 1);
    let [read, at] = [0, 0];
    const inJson = (offset: number): number => {
      for (; read < offset; read++) at += written[at] !== "\\" ? 1 : written[at + 1] === "u" ? 6 : 2;
      return token.start + 1 + at;
    };
    return stretchesIn(JSON.parse(`"${written}"`), find, field === undefined ? field : token.field).map(
      ({ start, end, hit, depth }) => ({ start: inJson(start), end: inJson(end), hit, depth: depth + 1 }),
    );
  });
}

/** Without a `field`, as in a path, no field is special. */
function stretchesIn(text: string, find: Find, field?: string): Stretch[] {
  if (field && isClosed(field, text, find)) return [{ start: 0, end: text.length, depth: 0 }];
  const dataUrls = text.includes(";base64,")
    ? byPattern("", /data:[\w.+/;=-]{0,200};base64,[\w+/=-]*/)(text)
    : [];
  const closed = dataUrls.map(({ start, end }) => ({ start, end, depth: 0 }));
  if (dataUrls[0]?.value === text) return closed;
  const outer = find(text).map((hit) => ({ start: hit.start, end: hit.end, hit, depth: 0 }));
  if (outer.length === 0 && !text.includes("\\")) return closed;
  if (!/^\s*[[{"]/.test(text) || parseJson(text) === undefined) return apart([...closed, ...outer]);
  const inner = stretchesInValues(text, find, field);
  const known = new Set(inner.map(({ start, hit }) => `${start} ${hit?.name}`));
  const isNew = ({ start, hit }: Stretch): boolean =>
    text[start - 1] !== "\\" && !known.has(`${start} ${hit?.name}`);
  return apart([...inner, ...outer.filter(isNew)]);
}

export function replaceIn(text: string, find: Find, replace: (hit: Hit) => string, field?: string): string {
  let [done, copied] = ["", 0];
  for (const { start, end, hit, depth } of stretchesIn(text, find, field)) {
    if (!hit) continue;
    let put = replace(hit);
    for (let level = depth; level > 0; level--) put = JSON.stringify(put).slice(1, -1);
    [done, copied] = [done + text.slice(copied, start) + put, end];
  }
  return done + text.slice(copied);
}
