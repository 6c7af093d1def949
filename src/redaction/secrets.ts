import { DOUBTFUL, MIN_SECRET_LENGTH } from "../core/credentials.js";
import type { Dialect, Route } from "../core/dialect.js";
import {
  isEventStream,
  isOrigin,
  type RecordedRequest,
  type RecordedResponse,
  splitLines,
  TOOL_METHOD,
} from "../core/http/exchange.js";
import { splitFrames } from "../core/http/sse.js";
import { isObject, type Json, mapStrings } from "../core/json/values.js";
import type { HttpRecording, Recording } from "../core/recording.js";
import {
  isPlaceholder,
  PLACEHOLDER,
  type Placeholders,
  REDACTED,
  withoutNumbers,
} from "../matching/placeholders.js";
import { type Rewriter, rewriteJson, rewriteResponse, rewriteText } from "../matching/rewrite.js";
import type { Rules } from "../matching/rules.js";
import { anyOf, type Match, patternFinder } from "../matching/search.js";
import { slugify } from "../matching/slug.js";
import { acrossColours } from "./colour-codes.js";
import { HASHED, type Hider, hideFields, hideReplyFields } from "./credential-fields.js";
import { environmentSecrets } from "./environment-secrets.js";
import { findKeyShapes, mayHoldKeyShape } from "./key-shapes.js";
import { hashed, issuedIn, sentIn, settleBody, settleQuery } from "./named-secrets.js";
import { SecretValues } from "./secret-values.js";

const findHidden = patternFinder("hidden", new RegExp(`${PLACEHOLDER.source}|${HASHED.source}`));
const SHORTEST_CUT_SLUG = 39;
const ONLY_HASHED = new RegExp(`^${HASHED.source}$`);
const ENCODED_PLACEHOLDER = /%5Bredacted(?:(?::|%3A)\d+)?%5D/g;

function hideSlug(name: string, slug: string): string {
  const starts = name.length >= SHORTEST_CUT_SLUG ? [...name].keys() : [];
  const cut = [...starts].find((at) => name.length - at >= 4 && slug.startsWith(name.slice(at)));
  return (cut === undefined ? name : name.slice(0, cut) + REDACTED).replaceAll(slug, REDACTED);
}

/** Joins matches that overlap, so that no part of either is left, and what is hidden already stays whole. */
function wholeSecrets(matches: Match[], text: string): Match[] {
  const whole: Match[] = [];
  for (const match of matches.sort((a, b) => a.start - b.start)) {
    const last = whole.at(-1);
    if (!last || match.start >= last.end) whole.push(match);
    else if (match.end > last.end)
      Object.assign(last, { end: match.end, value: text.slice(last.start, match.end) });
  }
  return whole;
}

/** Bytes that are text in some older encoding, one character to a byte. Media has control bytes from its start. */
function asLegacyText(base64: string): string | undefined {
  const isMedia = Buffer.from(base64.slice(0, 4096), "base64").some((byte) => byte < 9);
  return isMedia ? undefined : Buffer.from(base64, "base64").toString("latin1");
}

const asBase64 = (text: string): string => Buffer.from(text, "latin1").toString("base64");

function withoutParameters(query: string, { credentials }: Dialect): string | undefined {
  const kept = query.split("&").filter((pair) => !credentials.inQuery?.includes(pair.split("=")[0] ?? ""));
  return kept.join("&") || undefined;
}

export interface SecretSettings extends Pick<Rules, "secrets"> {
  /** Those that the settings came upon: in `.env` files, in upstreams' URLs, and the proxy's token. */
  foundSecrets?: readonly string[];
}

/** Builds the redactor for all output. It knows the secrets of the settings, of the environment, and `more`. */
export const secretsOf = (settings: SecretSettings, more: readonly string[] = []): Secrets =>
  new Secrets(settings, [...environmentSecrets(process.env), ...(settings.foundSecrets ?? []), ...more]);

/** Finds and redacts secrets. It learns the credentials that requests carry. */
export class Secrets {
  readonly #patterns: RegExp[];
  readonly #values: SecretValues;
  readonly #plain: Rewriter;
  readonly #numbering: Rewriter;
  readonly #hider: Hider;
  /** Learned values that may say what to fetch. Each has its hash wherever it comes back, and so still counts. */
  readonly #hashes = new Map<string, string>();
  readonly #doubtful = new Set<string>();

  /** With `placeholders`, the secrets in bodies are numbered. */
  constructor(
    { secrets = [] }: Pick<Rules, "secrets">,
    declared: readonly string[],
    private readonly placeholders?: Placeholders,
  ) {
    const listed = secrets.filter((secret) => typeof secret === "string");
    const values = new SecretValues([]);
    this.#values = values;
    for (const secret of [...declared, ...listed]) if (secret) this.#declare(secret);
    this.#patterns = secrets.filter((secret) => secret instanceof RegExp);
    const find = anyOf([
      findHidden,
      acrossColours(anyOf([findKeyShapes, values.find])),
      ...this.#patterns.map((pattern) => patternFinder(String(pattern), pattern)),
    ]);
    const mayHoldBuiltIn = (text: string): boolean =>
      (text.length >= REDACTED.length && mayHoldKeyShape(text)) || values.mayBeIn(text);
    const plain = (value: string): string => (isPlaceholder(value) ? value : REDACTED);
    const placeholderFor = (value: string): string => placeholders?.for(value) ?? plain(value);
    const rewriter = (hide: (value: string) => string): Rewriter => ({
      find: (text) => wholeSecrets(find(text), text),
      // Nothing quick can be said of a user's pattern.
      mayMatch: this.#patterns.length ? undefined : mayHoldBuiltIn,
      replace: ({ value }) => (ONLY_HASHED.test(value) ? value : (this.#hashOf(value) ?? hide(value))),
      inKeys: true,
    });
    this.#plain = rewriter(plain);
    this.#numbering = rewriter(placeholderFor);
    this.#hider = { placeholderFor, learn: (found) => this.learn(found) };
  }

  /** Goes up with each new value, so that work done before can be told apart. */
  get generation(): number {
    return this.#values.generation;
  }

  /** All that decides what is hidden. It holds the secrets themselves. */
  get known(): Json {
    return [this.#values.all.sort(), this.#patterns.map(String)];
  }

  /** The same secrets for one run, which numbers them and keeps what it learns to itself. */
  forRun(placeholders: Placeholders): Secrets {
    const all = this.#values.all.map((value) => (this.#doubtful.has(value) ? DOUBTFUL + value : value));
    return new Secrets({ secrets: this.#patterns }, all, placeholders);
  }

  /** As on a machine that knows these values and no others. */
  knowingOnly(values: readonly string[]): Secrets {
    return new Secrets({ secrets: this.#patterns }, values, this.placeholders);
  }

  knows(value: string): boolean {
    return this.#values.has(value);
  }

  /** Tells whether a hidden value may be no credential after all, so that another in its place could change the answer. */
  isDoubtful(value: string): boolean {
    return this.#doubtful.has(value) && findKeyShapes(value).length === 0;
  }

  /** Values that somebody named as secrets, or that a reply issued. They are never forgotten. */
  declare(secrets: Iterable<string>): void {
    for (const secret of secrets) if (secret.length >= MIN_SECRET_LENGTH) this.#declare(secret);
  }

  #declare(secret: string): void {
    const value = secret.startsWith(DOUBTFUL) ? secret.slice(DOUBTFUL.length) : secret;
    if (value === secret) this.#doubtful.delete(value);
    else if (!this.#values.has(value)) this.#doubtful.add(value);
    this.#values.declare(value);
  }

  /** Credentials that came with a request. */
  learn(values: Iterable<string>): void {
    for (const value of values) if (value.length >= MIN_SECRET_LENGTH) this.#values.learn(value);
  }

  text(text: string): string {
    return rewriteText(text, this.#plain);
  }

  /** Redacts a text with paths, whose names may hold a known value as a slug, or its start where a long name was cut. */
  slugs(text: string): string {
    const slugs = this.#values.all.map((value) => slugify(value, value.length)).filter(Boolean);
    const long = slugs.filter(({ length }) => length >= MIN_SECRET_LENGTH);
    // A short one may be an ordinary word, so it counts only in a recording's name.
    return this.text(text).replace(
      /[a-z0-9-]+(?=([\w[\]:-]{0,200}\.[0-9a-f]{20}\.)?)/g,
      (name, key?: string) => (key ? slugs : long).reduce(hideSlug, name),
    );
  }

  /** With a dialect, its ciphertext and media are left alone. */
  json<T extends Json | undefined>(value: T, dialect?: Dialect): T {
    return rewriteJson(value, { ...this.#numbering, dialect });
  }

  /** Learns the values of the fields that are credentials by their place. */
  learnFrom({ body }: RecordedRequest, dialect: Dialect): void {
    if (body !== undefined && dialect.credentials.areNamed) this.#learnSent(body);
    if (body !== undefined) hideFields(body, dialect, { ...this.#hider, placeholderFor: (value) => value });
  }

  request(request: RecordedRequest, dialect: Dialect): RecordedRequest {
    const { path, headers } = request;
    let { body } = request;
    let query = request.query && withoutParameters(request.query, dialect);
    if (body !== undefined && dialect.credentials.areNamed) this.#learnSent(body);
    if (isOrigin(request.upstream)) {
      const isKnown = (value: string): boolean => this.#isSurelySecret(value);
      query &&= settleQuery(query, isKnown, (name, value) => this.#count(name, value));
      body &&= settleBody(body, isKnown, (name, value) => {
        // The reply may repeat it.
        this.learn([value]);
        return this.#count(name, value);
      });
    }
    const redacted = body === undefined ? body : this.#body(body, request, dialect);
    return {
      ...request,
      path: this.#address(path),
      query: query && this.#address(query),
      headers: rewriteJson(headers, this.#plain),
      body: redacted,
    };
  }

  response(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    if (dialect.credentials.areNamed && !response.encoding) {
      const named = issuedIn([response.body.join(""), ...Object.values(response.headers)]);
      // What a reply only echoes, it did not issue.
      this.declare(named.filter((value) => !this.#hashOf(value)));
    }
    const redacted = response.encoding
      ? this.#legacyReply(response, dialect)
      : this.#reply(response, dialect);
    const headers = Object.entries(response.headers).map(([name, value]) => [name, this.text(value)]);
    return { ...redacted, headers: Object.fromEntries(headers) };
  }

  /** Redacts a recording's free text. A pattern may well match a date or a digest, so those are left alone. */
  remarks<T extends Recording>(recording: T): T {
    const { summary, note, session, variables, aliases } = recording;
    return { ...recording, ...rewriteJson({ summary, note, session, variables, aliases }, this.#plain) };
  }

  /** A stored recording less the secrets that were not known when it was written. */
  recording(recording: HttpRecording, dialectOf: (route: Route) => Dialect): HttpRecording;
  recording(recording: Recording, dialectOf: (route: Route) => Dialect): Recording;
  recording(recording: Recording, dialectOf: (route: Route) => Dialect): Recording {
    if (recording.kind === "tool") {
      const { input, output, error, notifications, remote, toolName } = recording;
      this.#learnSent(input ?? null);
      this.declare(issuedIn(output ?? null));
      const content = this.json(
        { input, output, error, notifications, remote },
        dialectOf({ method: TOOL_METHOD, path: toolName }),
      );
      return this.remarks({ ...recording, ...content });
    }
    const dialect = dialectOf(recording.request);
    const request = this.request(recording.request, dialect);
    return this.remarks({ ...recording, request, response: this.response(recording.response, dialect) });
  }

  /** A password among them may be shorter than other secrets. */
  #learnSent(data: Json): void {
    for (const value of sentIn(data)) this.#values.learn(value);
  }

  #count(name: string, value: string): string {
    const hash = this.#hashes.get(value) ?? hashed(name, value);
    if (this.knows(value)) this.#hashes.set(value, hash);
    return hash;
  }

  #hashOf(value: string): string | undefined {
    return this.knows(value) && !this.#values.isDeclared(value) ? this.#hashes.get(value) : undefined;
  }

  /** One that was only learned may be an id that came under a name like a key's. */
  #isSurelySecret(value: string): boolean {
    return (
      this.#values.isDeclared(value) ||
      findKeyShapes(value).length > 0 ||
      this.#patterns.some((pattern) => value.search(pattern) !== -1)
    );
  }

  /** A path or a query is no part of the numbering. */
  #address(text: string): string {
    return withoutNumbers(this.text(text.replace(ENCODED_PLACEHOLDER, REDACTED)));
  }

  #body(body: Json, { encoding }: RecordedRequest, dialect: Dialect): Json {
    if (encoding === "base64") return typeof body === "string" ? this.#legacyText(body) : body;
    const redacted = this.#aroundFields(
      (hider) => hideFields(body, dialect, hider),
      (rest, rewriter) => rewriteJson(rest, { ...rewriter, dialect }),
    );
    return encoding === "multipart" && isObject(redacted)
      ? mapStrings(redacted, (text, field) => (field === "base64" ? this.#legacyText(text) : text))
      : redacted;
  }

  /**
   * Hides the credential fields, and then searches the rest, which may repeat them. The search numbers every
   * placeholder that it meets, so a field holds a mark until then that leads back to its value.
   */
  #aroundFields<T>(hide: (hider: Hider) => T, search: (rest: T, rewriter: Rewriter) => T): T {
    const marked = new Map<string, string>();
    const placeholderFor = (value: string): string => {
      const mark = `[redacted:0${marked.size}]`;
      marked.set(mark, value);
      return mark;
    };
    const rest = hide({ ...this.#hider, placeholderFor });
    if (marked.size === 0) return search(rest, this.#numbering);
    const { replace } = this.#numbering;
    return search(rest, {
      ...this.#numbering,
      replace: (match) => replace({ ...match, value: marked.get(match.value) ?? match.value }),
    });
  }

  #reply(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    const redacted = this.#aroundFields(
      (hider) => hideReplyFields(response, dialect, hider),
      (rest, rewriter) => rewriteResponse(rest, { ...rewriter, dialect }),
    );
    const isSame = redacted === response || redacted.body.join("") === response.body.join("");
    return isSame ? response : (dialect.text.afterRedaction?.(redacted) ?? redacted);
  }

  #legacyText(base64: string): string {
    const text = asLegacyText(base64);
    const redacted = text && this.text(text);
    return redacted && redacted !== text ? asBase64(redacted) : base64;
  }

  #legacyReply(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    const text = asLegacyText(response.body.join(""));
    if (text === undefined) return response;
    const body = (isEventStream(response) ? splitFrames : splitLines)(text);
    const redacted = this.#reply({ ...response, encoding: undefined, body }, dialect).body.join("");
    return redacted === text ? response : { ...response, body: [asBase64(redacted)] };
  }
}
