// The key of format 1. It is frozen: users' files were named by these very steps, so it keeps its own copy of the
// redaction, variables and normalising of that time, mistakes included. test/fixtures/format-1 holds it to that.
import { tmpdir } from "node:os";
import { type RecordedRequest, TOOL_METHOD } from "../core/http/exchange.js";
import { parsePath, updateAt, withoutPaths } from "../core/json/paths.js";
import { stringValues } from "../core/json/text.js";
import {
  asObject,
  asObjects,
  asString,
  canonicalJson,
  isObject,
  type Json,
  type JsonObject,
  mapStrings,
  omit,
  parseJson,
} from "../core/json/values.js";
import type { Identity, IdentityInputs } from "../matching/identity.js";
import { hashKey } from "../matching/key-hash.js";
import { callKey, callVersion, type KeyRequest, type Rules } from "../matching/rules.js";
import { requestSlug, toolSlug } from "../matching/slug.js";

// ---- Search and replace

type Hit = { start: number; end: number; value: string; name: string };
type Find = (text: string) => Hit[];
/** One without a hit is closed to hits. `depth` counts the JSON strings around it. */
type Stretch = { start: number; end: number; hit?: Hit; depth: number };

function byPattern(name: string, { source, flags }: RegExp): Find {
  const everywhere = new RegExp(source, `${flags.replace(/[gy]/g, "")}g`);
  return (text) =>
    text.search(everywhere) === -1
      ? []
      : [...text.matchAll(everywhere)].flatMap(({ 0: value, index: start }) =>
          value ? { name, value, start, end: start + value.length } : [],
        );
}

function byValues(name: string, values: Iterable<string>): Find {
  return (text) => {
    const hits: Hit[] = [];
    for (const value of values) {
      for (let at = value ? text.indexOf(value) : -1; at !== -1; at = text.indexOf(value, at + value.length))
        hits.push({ name, value, start: at, end: at + value.length });
    }
    return hits;
  };
}

function standsAlone({ start, end, value }: Hit, text: string): boolean {
  const runsOn = value.length < 8 ? /^[\p{L}\d]{2}$/u : /^(\d\d|\p{L}\p{L})$/u;
  const isJoint = (at: number): boolean => {
    const edge = text.substring(at - 1, at + 1);
    return runsOn.test(edge) && !/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u.test(edge);
  };
  return value.length >= 32 || !(isJoint(start) || isJoint(end));
}

const byAny =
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

function replaceIn(text: string, find: Find, replace: (hit: Hit) => string, field?: string): string {
  let [done, copied] = ["", 0];
  for (const { start, end, hit, depth } of stretchesIn(text, find, field)) {
    if (!hit) continue;
    let put = replace(hit);
    for (let level = depth; level > 0; level--) put = JSON.stringify(put).slice(1, -1);
    [done, copied] = [done + text.slice(copied, start) + put, end];
  }
  return done + text.slice(copied);
}

// ---- Secrets

/** What format 1 wrote in place of every secret. */
export const KEY_1_MARK = "[redacted]";
const SHORTEST_SECRET = 16;

const SHAPES = [
  /sk-(?:proj|svcacct|admin|ant|or|live|test)-[\w-]{16,}|sk-(?=[\w-]{0,64}?[A-Za-z0-9]{16})[\w-]{20,}/,
  /(?:gsk_|xai-|hf_|npm_|ek_|gh[pousr]_)[A-Za-z0-9]{30,}|(?:fw_|whsec_|[sr]k_live_|[sr]k_test_)[A-Za-z0-9]{20,}/,
  /(?:github_pat_|glpat-|xox[abprs]-)[\w-]{20,}|(?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9+/])/,
  /AIza[\w-]{35}(?![\w+/])|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=:,\\-]{0,8000}?-----END [A-Z ]{0,20}PRIVATE KEY-----/,
].map(({ source }) => source);
const findShapes = byPattern(
  "key shape",
  new RegExp(`(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2}|\\\\[nrt]))(?:${SHAPES.join("|")})`),
);

const namesCredential = (name: string): boolean =>
  /^(cookie|openai-organization|openai-project|sig|signature|password)$|(^|[-_])(api-?key|key|token|secret|auth|authorization)$/i.test(
    name,
  );

/** The values that format 1 took for secrets in an environment. They serve the key alone, and hide nothing. */
export function key1EnvironmentValues(env: Record<string, string | undefined>): string[] {
  return Object.entries(env)
    .map(([name, text]) => {
      const value = text?.trim() ?? "";
      const isNamedSo =
        /(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|_PWD|CREDENTIALS?|(^|_)(PASS|PAT|AUTH|DSN))\d*(_|$)/i.test(
          name,
        ) &&
        !/_(FILE|PATH|DIR|SOCK|URL|URI|HOST|DOMAIN|NAME|ID|TYPE)$|^(npm_package_|GIT_CONFIG_KEY_)/i.test(
          name,
        ) &&
        !/^(\.{0,2}\/|~\/|[A-Z]:\\).*(\.\w{2,5}|[\\/][a-z_.-]+)$/.test(value);
      return isNamedSo ? value : (/^[\w+]+:\/\/[^\s:/@]*:([^\s/@]+)@/.exec(value)?.[1] ?? "");
    })
    .filter(({ length }) => length >= SHORTEST_SECRET);
}

/** The values that format 1 took for credentials among headers or query parameters. */
export function key1Credentials(fields: Iterable<[string, string | string[] | undefined]>): string[] {
  return [...fields].flatMap(([name, value]) => {
    if (typeof value !== "string" || !namesCredential(name) || /^(idempotency|sec-websocket)-/i.test(name))
      return [];
    return name === "cookie" ? value.split(/; */).map((pair) => pair.replace(/^[^=]*=/, "")) : value;
  });
}

export function key1Query(asSent: string): string | undefined {
  const query = new URLSearchParams(
    [...new URLSearchParams(asSent)].filter(([name]) => !namesCredential(name)),
  );
  query.sort();
  return `${query}` || undefined;
}

const TOOLS = ["tools.*", "input.*.tools.*", "session.tools.*"];
const DOMAIN_SECRET = "network_policy.domain_secrets.*.value";
const CREDENTIAL_FIELDS = TOOLS.flatMap((tool) =>
  ["authorization", "headers.*", `container.${DOMAIN_SECRET}`, `environment.${DOMAIN_SECRET}`].map(
    (field) => `${tool}.${field}`,
  ),
)
  .concat("api_key", DOMAIN_SECRET)
  .map(parsePath);

function joined(hits: Hit[], text: string): Hit[] {
  const whole: Hit[] = [];
  for (const hit of hits.sort((a, b) => a.start - b.start)) {
    const { length } = KEY_1_MARK;
    if (text.slice(Math.max(0, hit.end - length), hit.start + length).includes(KEY_1_MARK)) continue;
    const last = whole.at(-1);
    if (!last || hit.start >= last.end) whole.push(hit);
    else if (hit.end > last.end) [last.end, last.value] = [hit.end, text.slice(last.start, hit.end)];
  }
  return whole;
}

const spellings = (value: string): string[] => [
  ...new Set([value, encodeURIComponent(value.toWellFormed()), JSON.stringify(value).slice(1, -1)]),
];

/** Redacts a run's requests as format 1 did. */
export class Key1Secrets {
  readonly #learned = new Map<string, string[]>();
  readonly #declared: Find[];

  constructor({ secrets = [] }: Rules) {
    this.#declared = secrets.map((secret) =>
      secret instanceof RegExp ? byPattern(`${secret}`, secret) : byValues("value", spellings(secret ?? "")),
    );
  }

  learn(credentials: Iterable<string>): void {
    for (const credential of credentials) {
      const value = credential.replace(/^(Bearer|Basic|Token) +/i, "");
      if (value.length < SHORTEST_SECRET || this.#learned.has(value)) continue;
      this.#learned.set(value, spellings(value));
      if (this.#learned.size > 1000) this.#learned.delete(this.#learned.keys().next().value ?? "");
    }
  }

  /** `request` is already sanitized. */
  redact(request: RecordedRequest, environment: readonly string[]): RecordedRequest {
    let { body } = request;
    for (const path of CREDENTIAL_FIELDS) {
      body &&= updateAt(body, path, (value, name) => {
        if (typeof value !== "string") return value;
        if (!/^(accept|content-|user-agent$|mcp-protocol-version$|origin$|referer$)/i.test(name))
          this.learn([value]);
        return KEY_1_MARK;
      });
    }
    const values = new Set([...environment.map(spellings), ...this.#learned.values()].flat());
    const findAll = byAny([findShapes, byValues("value", values), ...this.#declared]);
    const hide = (text: string, field?: string): string =>
      replaceIn(
        text,
        (part) => joined(findAll(part), part),
        () => KEY_1_MARK,
        field,
      );
    if (body !== undefined && request.encoding !== "base64")
      body = mapStrings(body, hide, (key) => hide(key, ""));
    return { ...request, path: hide(request.path), query: request.query && hide(request.query), body };
  }
}

// ---- Variables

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

function withPlaceholders(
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

// ---- What counts of a body

function counter(prefix: string): (id: string) => string {
  const ids = new Map<string, number>();
  return (id) => `${prefix}#${ids.set(id, ids.get(id) ?? ids.size + 1).get(id)}`;
}

function withSortedResults(items: Json[], callOf: (item: JsonObject) => Json | undefined): Json[] {
  const runs: { call?: string; item: Json }[][] = [];
  for (const item of items) {
    const call = isObject(item) ? asString(callOf(item)) : undefined;
    if (call !== undefined && runs.at(-1)?.[0]?.call !== undefined) runs.at(-1)?.push({ call, item });
    else runs.push([{ call, item }]);
  }
  const byCall = (a = "", b = ""): number => a.length - b.length || (a < b ? -1 : Number(a > b));
  return runs.flatMap((run) => run.sort((a, b) => byCall(a.call, b.call)).map(({ item }) => item));
}

function pairedInput(input: Json[]): Json[] {
  const [nextCall, nextItem] = [counter("call"), counter("item")];
  const isOutput = ({ type }: JsonObject): boolean => typeof type === "string" && type.endsWith("_output");
  const calls = new Map<Json | undefined, string>(
    asObjects(input).flatMap((item) =>
      typeof item.call_id === "string" && !isOutput(item) ? [[item.call_id, nextCall(item.call_id)]] : [],
    ),
  );
  const standsByItself = ({ role, encrypted_content, type }: JsonObject): boolean =>
    Boolean(role || encrypted_content) ||
    /^(message|function_call|custom_tool_call|\w+_call_output)$/.test(asString(type) ?? "");
  return withSortedResults(
    input.map((item) =>
      isObject(item) && calls.has(item.call_id) ? { ...item, call_id: calls.get(item.call_id) } : item,
    ),
    (item) => isOutput(item) && item.call_id,
  ).map((item) =>
    isObject(item) && typeof item.id === "string" && standsByItself(item)
      ? { ...item, id: nextItem(item.id) }
      : item,
  );
}

function pairedMessages(messages: Json[]): Json[] {
  const nextCall = counter("call");
  const number = (id: Json): Json => (typeof id === "string" ? nextCall(id) : id);
  const paired = messages.map((message) => {
    const hasCalls = Array.isArray(asObject(message)?.tool_calls);
    return updateAt(message, hasCalls ? ["tool_calls", "*", "id"] : ["tool_call_id"], number);
  });
  return withSortedResults(paired, (message) => message.tool_call_id);
}

const LABELS =
  "metadata client_metadata user safety_identifier prompt_cache_key prompt_cache_retention api_key";

function withoutToolCredentials(tool: Json): Json {
  if (!isObject(tool)) return tool;
  const kept = Object.entries(asObject(tool.headers) ?? {}).filter(
    ([name]) => !/auth|key|token|secret|cookie|password|signature/i.test(name),
  );
  return {
    ...omit(tool, ["authorization", "headers"]),
    ...(kept.length ? { headers: Object.fromEntries(kept) } : {}),
  };
}

function countedBody({ path, body }: RecordedRequest): Json | undefined {
  if (!isObject(body)) return body;
  if (/^\/v1\/(completions|embeddings|images\/\w+)$/.test(path)) return omit(body, ["user"]);
  const isChat = path === "/v1/chat/completions";
  if (!isChat && !/^\/v1\/responses(\/compact|\/input_tokens)?$/.test(path)) return body;
  const paired = updateAt(omit(body, LABELS.split(" ")), [isChat ? "messages" : "input"], (items) =>
    Array.isArray(items) ? (isChat ? pairedMessages : pairedInput)(items) : items,
  );
  return TOOLS.reduce((rest, tools) => updateAt(rest, parsePath(tools), withoutToolCredentials), paired);
}

function lastQuestion(keyed: Json | undefined): string {
  const input = isObject(keyed) ? (keyed.input ?? keyed.messages ?? keyed.prompt) : keyed;
  const content = asString(input) ?? asObjects(input).findLast(({ role }) => role === "user")?.content;
  const parts = asObjects(content).map(({ text, refusal }) => asString(text) ?? asString(refusal) ?? "");
  return asString(content) ?? parts.join("");
}

// ---- The key

/** Format 1 stored no request headers. On these routes, OpenAI's SDKs send none that decides the answer. */
export const mayHaveLostHeaders = ({ path }: RecordedRequest): boolean =>
  !/^\/v1\/(responses|conversations|(chat\/)?completions|embeddings|moderations|audio|images|models)(\/|$)/.test(
    path,
  );

/** `request` is redacted as format 1 did it. That of a tool has the tool's version in `stored`. */
export async function key1(
  request: RecordedRequest,
  rules: Rules,
  { historyDigest: held, stored }: IdentityInputs,
): Promise<Identity> {
  const { upstream, method, path, query, encoding, exactIntegers = [] } = request;
  if (method === TOOL_METHOD) {
    const bound = withPlaceholders(request.body, rules.variables, true, stored?.variables);
    const scope = { tool: path, version: stored?.version };
    return {
      ...bound,
      stem: `${toolSlug(path)}.${hashKey(scope, bound.keyed)}`,
      scope,
      version: scope.version,
    };
  }
  let counted = countedBody(request);
  counted &&= withoutPaths(counted, rules.ignore ?? []);
  const patterns = encoding === "base64" ? undefined : rules.variables;
  const { keyed: body, variables } = withPlaceholders(counted, patterns, false, stored?.variables);
  const forCallback = (): KeyRequest => ({ method, path, body: structuredClone(asObject(body) ?? {}) });
  const { key, version: rule } = rules;
  const keyed = key && isObject(body) ? await callKey("key", () => key(forCallback())) : body;
  const todays = () =>
    typeof rule === "function" ? callVersion("version", () => rule(forCallback())) : rule;
  const version = stored ? stored.version : await todays();

  const text = exactIntegers.length ? canonicalJson(keyed) : "";
  const digits = exactIntegers.filter((integer) => text.includes(`${Number(integer)}`)).sort();
  const stream = (asObject(request.body)?.stream === true && asObject(keyed)?.stream !== true) || undefined;
  const integers = digits.length ? digits : undefined;
  const scope = { upstream, method, path, query, encoding, version, held, integers, stream };
  const stem = `${requestSlug({ method, path }, lastQuestion(keyed))}.${hashKey(scope, keyed)}`;
  return { stem, scope, keyed, version, variables };
}
