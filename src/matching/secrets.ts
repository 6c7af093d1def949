import {
  isEventStream,
  type RecordedRequest,
  type RecordedResponse,
  splitLines,
} from "../protocol/exchange.js";
import { type Json, parseJson } from "../protocol/json.js";
import { frameData, withData } from "../protocol/sse.js";
import { parsePath, updateAt } from "./paths.js";
import { type Rewriter, rewriteJson, rewriteResponse, rewriteText } from "./rewrite.js";
import type { Rules } from "./rules.js";
import { anyOf, patternFinder, substringFinder } from "./search.js";

/** The same for every secret, so it tells nothing and any key matches any other. */
export const REDACTED = "[redacted]";

// Shorter values, such as the key `test`, would also match ordinary words.
const MIN_VALUE_LENGTH = 16;
const MAX_LEARNED_VALUES = 1000;

const KEY_SHAPES = [
  /sk-(?:proj|svcacct|admin|ant|or|live|test)-[\w-]{16,}/,
  // The long unbroken run tells a key from a slug such as `sk-hynix-reports-record-profit`.
  /sk-(?=[\w-]{0,64}?[A-Za-z0-9]{16})[\w-]{20,}/,
  /(?:gsk_|xai-|hf_|npm_|ek_|gh[pousr]_)[A-Za-z0-9]{30,}/,
  /(?:fw_|whsec_|[sr]k_live_|[sr]k_test_)[A-Za-z0-9]{20,}/,
  /(?:github_pat_|glpat-|xox[abprs]-)[\w-]{20,}/,
  /(?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9+/])/,
  /AIza[\w-]{35}(?![\w+/])/,
  /eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=:,\\-]{0,8000}?-----END [A-Z ]{0,20}PRIVATE KEY-----/,
];
const findKeyShapes = patternFinder(
  "secret",
  new RegExp(
    `(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2}|\\\\[nrt]))(?:${KEY_SHAPES.map(({ source }) => source).join("|")})`,
  ),
);

const TOOL_LISTS = ["tools[*]", "input[*].tools[*]", "session.tools[*]"];
export const AUTHORIZATION_FIELDS = TOOL_LISTS.map((tools) => parsePath(`${tools}.authorization`));
const CREDENTIAL_FIELDS = [
  ...AUTHORIZATION_FIELDS,
  ...TOOL_LISTS.map((tools) => parsePath(`${tools}.headers.*`)),
  parsePath("api_key"),
];

const SECRET_NAME = /(^|_)(\w*KEY|\w*TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASS|PAT|CREDENTIALS?|AUTH|DSN)(_|$)/i;
const NAMES_SOMETHING_ELSE =
  /_(FILE|PATH|DIR|SOCK|URL|URI|HOST|DOMAIN|NAME|ID|TYPE)$|^(npm_package_|GIT_CONFIG_KEY_)/i;

/** The values of variables that are named like secrets. A path to a secret is none. */
export function environmentSecrets(env: Record<string, string | undefined>): string[] {
  return Object.entries(env).flatMap(([name, value = ""]) => {
    const isPath = /^(\.{0,2}\/|~\/|[A-Z]:\\).*(\.\w{2,5}|[\\/][a-z_.-]+)$/.test(value);
    const named = SECRET_NAME.test(name) && !NAMES_SOMETHING_ELSE.test(name);
    return named && !isPath && value.length >= MIN_VALUE_LENGTH ? [value] : [];
  });
}

/** Log probabilities spell the text out token by token. */
function withoutLogprobs(response: RecordedResponse): RecordedResponse {
  const strip = (text: string): string => {
    if (!/"logprobs":\s*(\{|\[\s*\{)/.test(text)) return text;
    const drop = (key: string, value: Json): Json =>
      key !== "logprobs" ? value : Array.isArray(value) ? [] : null;
    return JSON.stringify(parseJson(text), drop) ?? text;
  };
  const body = isEventStream(response)
    ? response.body.map((frame) => withData(frame, strip(frameData(frame))))
    : splitLines(strip(response.body.join("")));
  return { ...response, body };
}

/** Finds and redacts secrets. It learns the credentials that requests carry. */
export class Secrets {
  readonly #learned = new Set<string>();
  readonly #rewriter: Rewriter;
  /** Goes up with each value learned, so that work done before can be told apart. */
  generation = 0;

  constructor(rules: Rules, environment: readonly string[]) {
    const configured = rules.secrets ?? [];
    const values = [...environment, ...configured.filter((secret) => typeof secret === "string")];
    const patterns = configured.filter((secret) => secret instanceof RegExp);
    this.#rewriter = {
      find: anyOf([
        findKeyShapes,
        substringFinder("secret", () => values),
        substringFinder("secret", () => this.#learned),
        ...patterns.map((pattern) => patternFinder("secret", pattern)),
      ]),
      replace: () => REDACTED,
    };
  }

  learn(credentials: Iterable<string>): void {
    for (const credential of credentials) {
      const value = credential.replace(/^(Bearer|Basic|Token) +/i, "");
      if (value.length < MIN_VALUE_LENGTH || this.#learned.has(value)) continue;
      if (this.#learned.size >= MAX_LEARNED_VALUES)
        this.#learned.delete(this.#learned.values().next().value ?? "");
      this.#learned.add(value);
      this.generation++;
    }
  }

  text(text: string): string {
    return rewriteText(text, this.#rewriter);
  }

  json<T extends Json | undefined>(value: T): T {
    return rewriteJson(value, this.#rewriter);
  }

  /** Redacts the fields that are credentials by their place, and learns their values. */
  withoutCredentialFields(request: RecordedRequest): RecordedRequest {
    let body = request.body;
    if (body === undefined) return request;
    for (const path of CREDENTIAL_FIELDS) {
      body = updateAt(body, path, (value) => {
        if (typeof value !== "string") return value;
        this.learn([value]);
        return REDACTED;
      });
    }
    return body === request.body ? request : { ...request, body };
  }

  request(request: RecordedRequest): RecordedRequest {
    const { body, ...address } = this.withoutCredentialFields(request);
    return { ...this.json(address), body: request.encoding === "base64" ? body : this.json(body) };
  }

  response(response: RecordedResponse): RecordedResponse {
    const redacted = rewriteResponse(response, this.#rewriter);
    return {
      ...(redacted === response ? response : withoutLogprobs(redacted)),
      headers: this.json(response.headers),
    };
  }
}
