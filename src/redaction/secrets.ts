import type { Dialect } from "../core/dialect.js";
import type { RecordedRequest, RecordedResponse } from "../core/exchange.js";
import type { Json } from "../core/json.js";
import { updateAt } from "../core/paths.js";
import { type Rewriter, rewriteJson, rewriteResponse, rewriteText } from "../matching/rewrite.js";
import type { Rules } from "../matching/rules.js";
import { anyOf, type Match, patternFinder } from "../matching/search.js";
import { MIN_VALUE_LENGTH } from "./environment-secrets.js";
import { findKeyShapes, KEY_SHAPE_HINT } from "./key-shapes.js";
import { SecretValues } from "./secret-values.js";

/** The same for every secret, so it tells nothing and any key matches any other. */
export const REDACTED = "[redacted]";

/** Learning `application/json` from one of these would redact it everywhere. */
const EVERYDAY_HEADER = /^(accept|content-|user-agent$|mcp-protocol-version$|origin$|referer$)/i;

/** Joins matches that overlap, so that no part of either is left, and spares what is redacted already. */
function wholeSecrets(matches: Match[], text: string): Match[] {
  const whole: Match[] = [];
  for (const match of matches.sort((a, b) => a.start - b.start)) {
    const around = text.slice(Math.max(0, match.end - REDACTED.length), match.start + REDACTED.length);
    if (around.includes(REDACTED)) continue;
    const last = whole.at(-1);
    if (!last || match.start >= last.end) whole.push(match);
    else if (match.end > last.end)
      Object.assign(last, { end: match.end, value: text.slice(last.start, match.end) });
  }
  return whole;
}

/** Finds and redacts secrets. It learns the credentials that requests carry. */
export class Secrets {
  readonly #values: SecretValues;
  readonly #rewriter: Rewriter;
  /** Goes up with each value learned, so that work done before can be told apart. */
  generation = 0;

  constructor({ secrets = [] }: Rules, environment: readonly string[]) {
    const values = new SecretValues([
      ...environment,
      ...secrets.flatMap((secret) => (secret && typeof secret === "string" ? [secret] : [])),
    ]);
    const patterns = secrets.filter((secret) => secret instanceof RegExp);
    const find = anyOf([
      findKeyShapes,
      values.find,
      ...patterns.map((pattern) => patternFinder(String(pattern), pattern)),
    ]);
    const mayHoldBuiltIn = (text: string): boolean =>
      (text.length >= MIN_VALUE_LENGTH && KEY_SHAPE_HINT.test(text)) || values.mayBeIn(text);
    this.#values = values;
    this.#rewriter = {
      find: (text) => wholeSecrets(find(text), text),
      // Nothing quick can be said of a user's pattern.
      mayMatch: patterns.length ? undefined : mayHoldBuiltIn,
      replace: () => REDACTED,
      inKeys: true,
    };
  }

  learn(credentials: Iterable<string>): void {
    for (const credential of credentials) {
      const value = credential.replace(/^(Bearer|Basic|Token) +/i, "");
      if (value.length >= MIN_VALUE_LENGTH && this.#values.learn(value)) this.generation++;
    }
  }

  text(text: string): string {
    return rewriteText(text, this.#rewriter);
  }

  /** With a dialect, its ciphertext and media are left alone. */
  json<T extends Json | undefined>(value: T, dialect?: Dialect): T {
    return rewriteJson(value, { ...this.#rewriter, dialect });
  }

  /** Redacts the fields that are credentials by their place, and learns their values. */
  withoutCredentialFields(request: RecordedRequest, dialect: Dialect): RecordedRequest {
    if (request.body === undefined) return request;
    const redact = (value: Json, name: string): Json => {
      if (typeof value !== "string") return value;
      if (!EVERYDAY_HEADER.test(name)) this.learn([value]);
      return REDACTED;
    };
    const body = dialect.credentialPaths.reduce<Json>(
      (rest, path) => updateAt(rest, path, redact),
      request.body,
    );
    return body === request.body ? request : { ...request, body };
  }

  request(request: RecordedRequest, dialect: Dialect): RecordedRequest {
    const { encoding, path, query, body } = this.withoutCredentialFields(request, dialect);
    return {
      ...request,
      path: this.text(path),
      query: query && this.text(query),
      body: encoding === "base64" ? body : this.json(body, dialect),
    };
  }

  response(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    const redacted = rewriteResponse(response, { ...this.#rewriter, dialect });
    const headers = Object.entries(response.headers).map(([name, value]) => [name, this.text(value)]);
    return {
      ...(redacted === response ? response : (dialect.afterRedaction?.(redacted) ?? redacted)),
      headers: Object.fromEntries(headers),
    };
  }
}
