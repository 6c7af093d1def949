// What format 1 took for secrets, and how it hid them. Frozen: see index.ts.
import { recentMap } from "../../core/collections.js";
import type { RecordedRequest } from "../../core/http/exchange.js";
import { parsePath, updateAt } from "../../core/json/paths.js";
import { mapStrings } from "../../core/json/values.js";
import type { Rules } from "../../matching/rules.js";
import { byAny, byPattern, byValues, type Find, type Hit, replaceIn } from "./search.js";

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

export const TOOLS = ["tools.*", "input.*.tools.*", "session.tools.*"];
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
  readonly #learned = recentMap<string, true>(1000);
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
      this.#learned.set(value, true);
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
    const values = new Set([...environment, ...this.#learned.rkeys()].flatMap(spellings));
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
