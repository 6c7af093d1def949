import { mapValues, recentMap } from "../core/collections.js";
import { looksRandom } from "../core/credentials.js";
import { type Dialect, type Route, repeatablePartsOf } from "../core/dialect.js";
import {
  isKnownByShape,
  isRestCall,
  type RecordedRequest,
  type RecordedResponse,
  TOOL_METHOD,
} from "../core/http/exchange.js";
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
import { anyOf, type Finder, type Match, patternFinder } from "../matching/search.js";
import { acrossColours } from "./colour-codes.js";
import { HASHED, type Hider, hideFields, hideReplyFields } from "./credential-fields.js";
import { environmentSecrets } from "./environment-secrets.js";
import { findKeyShapes, mayHoldKeyShape } from "./key-shapes.js";
import { KnownValues } from "./known-values.js";
import { redactLegacyReply, redactLegacyText } from "./legacy-text.js";
import {
  hashed,
  isBareToken,
  isUnmistakable,
  type KnownFields,
  marked,
  markedForModel,
  type NamedValue,
  namedInData,
  namedSecrets,
  settleBody,
  settleQuery,
} from "./named-secrets.js";
import { hidePlainInData, hidePlainInText, isPlainWord } from "./plain-passwords.js";
import { quoteNumbers, quoteNumbersInReply } from "./secret-numbers.js";
import { hideSlugs } from "./secret-slugs.js";
import { unmarked } from "./secret-values.js";
import { isScrambled } from "./suggested-values.js";

const findHidden = patternFinder("hidden", new RegExp(`${PLACEHOLDER.source}|${HASHED.source}`));
const MAX_FIELD_VALUES = 1000;
const ONLY_HASHED = new RegExp(`^${HASHED.source}$`);
const ENCODED_PLACEHOLDER = /%5Bredacted(?:(?::|%3A)\d+)?%5D/g;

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

function withoutParameters(query: string, { credentials }: Dialect): string | undefined {
  const kept = query.split("&").filter((pair) => !credentials.inQuery?.includes(pair.split("=")[0] ?? ""));
  return kept.join("&") || undefined;
}

/** A model makes up passwords for its examples, so in its own words only a scrambled value counts. */
function namedByModel(response: RecordedResponse, dialect: Dialect): NamedValue[] {
  const named = namedSecrets(repeatablePartsOf(response, dialect), "field", dialect.text.fields);
  return named.filter(
    ({ place, value }) => place === "argument" || place === "setting" || isScrambled(value),
  );
}

/** Tells whether the run has already written a value as it is. */
export type WasShown = (value: string) => boolean;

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
  readonly #values: KnownValues;
  readonly #findListed: Finder;
  readonly #plain: Rewriter;
  readonly #numbering: Rewriter;
  readonly #hider: Hider;
  /** Learned values that may say what to fetch. Each has its hash wherever it comes back, and so still counts. */
  readonly #hashes = new Map<string, string>();
  /** Values that were hidden in a credential's field. A stand-in such as `test` is hidden nowhere else. */
  readonly #inFields = recentMap<string, true>(MAX_FIELD_VALUES);
  /** Passwords that are plain words. Each is hidden in a password's field, and in no other text or run. */
  readonly #words = recentMap<string, true>(MAX_FIELD_VALUES);
  /** Set for a guess at what another machine or release hid. Such a guess finds no more values by their names. */
  #guessed: readonly string[] | undefined;
  #withoutTraffic: Secrets | undefined;

  /** With `placeholders`, the secrets in bodies are numbered. */
  constructor(
    { secrets = [] }: Pick<Rules, "secrets">,
    declared: readonly string[] | KnownValues,
    private readonly placeholders?: Placeholders,
  ) {
    const listed = secrets.filter((secret) => typeof secret === "string");
    const values = declared instanceof KnownValues ? declared : KnownValues.of([...declared, ...listed]);
    this.#values = values;
    this.#patterns = secrets.filter((secret) => secret instanceof RegExp);
    const patterns = this.#patterns.map((pattern) => patternFinder(String(pattern), pattern));
    this.#findListed = anyOf([values.find, ...patterns]);
    const find = anyOf([findHidden, acrossColours(anyOf([findKeyShapes, values.find])), ...patterns]);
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
    const hidesNamed = (value: string): boolean => {
      if (this.#guessed) return this.#guessed.includes(value);
      this.#inFields.set(value, true);
      return true;
    };
    this.#hider = { placeholderFor, learn: (found) => this.learn(found), hidesNamed };
  }

  /** Goes up with each new value, so that work done before can be told apart. */
  get generation(): number {
    return this.#values.generation;
  }

  /** All that decides what is hidden. It holds the secrets themselves. */
  get known(): Json {
    return [this.#values.all.sort(), this.#patterns.map(String)];
  }

  /** The same secrets for one run, which numbers them, and shares what it learns with the other runs. */
  forRun(placeholders: Placeholders): Secrets {
    return new Secrets({ secrets: this.#patterns }, this.#values.forRun(), placeholders);
  }

  /** The same secrets for a run that captures. What it learns takes bounded memory. */
  forCapture(): Secrets {
    return new Secrets({ secrets: this.#patterns }, this.#values.forCapture());
  }

  /** The same secrets for reading stored recordings, which teach no run anything. */
  forReader(placeholders: Placeholders): Secrets {
    return new Secrets({ secrets: this.#patterns }, this.#values.forReader(), placeholders);
  }

  /** A copy for a key that is only tried. It hides what this would, and keeps to itself what it learns. */
  forTrial(): Secrets {
    const copy = new Secrets({ secrets: this.#patterns }, this.#values.forReader(), this.placeholders);
    for (const [value, hash] of this.#hashes) copy.#hashes.set(value, hash);
    for (const word of this.#words.keys()) copy.#words.set(word, true);
    return copy;
  }

  /** These secrets and those of other settings, for showing recordings. */
  plus({ secrets = [], foundSecrets = [] }: SecretSettings): Secrets {
    const listed = secrets.filter((secret) => typeof secret === "string");
    const values = this.#values.forReader([...foundSecrets, ...listed]);
    return new Secrets({ secrets: [...this.#patterns, ...secrets] }, values);
  }

  /** Only those of the settings and the environment. */
  get withoutTraffic(): Secrets {
    this.#withoutTraffic ??= new Secrets({ secrets: this.#patterns }, this.#values.withoutTraffic());
    return this.#withoutTraffic;
  }

  /** As on a machine that knows these values and no others. It knows `words` among them as plain passwords. */
  knowingOnly(values: readonly string[], words: readonly string[] = []): Secrets {
    const searched = values.filter((value) => !this.hidesOnlyInField(value) && !words.includes(value));
    const guess = new Secrets({ secrets: this.#patterns }, searched, this.placeholders);
    guess.#guessed = values;
    for (const value of values.filter(isPlainWord)) guess.#words.set(value, true);
    return guess;
  }

  hidesOnlyInField(value: string): boolean {
    return (this.#inFields.has(value) || this.#words.has(value)) && !this.knows(value);
  }

  isPlainPassword(value: string): boolean {
    return this.#words.has(value) && !this.knows(value);
  }

  knows(value: string): boolean {
    return this.#values.has(value);
  }

  /** Tells whether a hidden value may be no credential after all, so that another in its place could change the answer. */
  isDoubtful(value: string): boolean {
    if (this.isPlainPassword(value)) return true;
    return this.#values.isDoubtful(value) && findKeyShapes(value).length === 0;
  }

  /** Values that somebody named as secrets. They are never forgotten. */
  declare(secrets: Iterable<string>): void {
    for (const secret of secrets) this.#values.declare(secret);
  }

  /** Credentials that a reply handed out. They are never forgotten. */
  issue(secrets: Iterable<string>): void {
    for (const secret of secrets) this.#values.issue(secret);
  }

  /** Credentials that came with a request. */
  learn(secrets: Iterable<string>): void {
    for (const secret of secrets) this.#values.learn(secret);
  }

  /** Takes in the credentials that a tool's result hands out. */
  learnIssued(result: Json | undefined, wasShown?: WasShown): void {
    this.#issueNamed(this.#namedIn(result ?? null, undefined, wasShown), wasShown);
  }

  /** Takes in the passwords in a form's fields that are plain words, which a tool's arguments would keep. */
  learnPlainPasswords(form: Json): void {
    if (!this.#guessed) this.#namedIn(form);
  }

  text(text: string): string {
    return rewriteText(text, this.#plain);
  }

  /** Redacts a text with paths, whose names may hold a known value as a slug, or its start where a long name was cut. */
  slugs(text: string): string {
    return hideSlugs(this.text(text), this.#values);
  }

  /** Redacts plain data that came from no recording, such as results. It is searched for named credentials first. */
  shown<T>(data: T): T {
    for (const { value } of namedSecrets((data ?? null) as Json, "field")) this.#values.learnPrivately(value);
    return this.json(data as Json) as T;
  }

  /** With a dialect, its ciphertext and media are left alone. */
  json<T extends Json | undefined>(value: T, dialect?: Dialect): T {
    return this.#data(value, dialect, (data) => data);
  }

  /** Learns the values that are credentials by their name or their place. */
  learnFrom(request: RecordedRequest, dialect: Dialect): void {
    const { body } = request;
    this.#learnSent(request, dialect);
    if (body !== undefined) hideFields(body, dialect, { ...this.#hider, placeholderFor: (value) => value });
  }

  request(request: RecordedRequest, dialect: Dialect): RecordedRequest {
    const { path, headers } = request;
    let { body } = request;
    let query = request.query && withoutParameters(request.query, dialect);
    this.#learnSent(request, dialect);
    if (isRestCall(request)) {
      const isKnown = (value: string): boolean => this.#isSurelySecret(value);
      query &&= settleQuery(query, isKnown, (name, value) => this.#count(name, value));
      body &&= settleBody(body, isKnown, (name, value) => {
        // The reply may repeat it.
        this.#values.learnPrivately(value);
        return this.#count(name, value);
      });
    }
    const redacted = body === undefined ? body : this.#body(body, request, dialect);
    return {
      ...request,
      path: this.#address(path),
      ...(isKnownByShape(request) && { prefix: request.prefix && this.#address(request.prefix) }),
      query: query && this.#address(query),
      headers: rewriteJson(headers, this.#plain),
      body: redacted,
    };
  }

  response(response: RecordedResponse, dialect: Dialect, wasShown?: WasShown): RecordedResponse {
    if (!response.encoding && dialect.credentials.areNamed)
      this.learnIssued([response.body.join(""), ...Object.values(response.headers)], wasShown);
    else if (!response.encoding) this.#issueNamed(namedByModel(response, dialect), wasShown);
    const redacted = response.encoding
      ? redactLegacyReply(response, (asText) => this.#reply(asText, dialect))
      : this.#reply(response, dialect);
    return { ...redacted, headers: mapValues(response.headers, (value) => this.text(value)) };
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
      const route = { method: TOOL_METHOD, path: toolName };
      this.#learnSent({ ...route, body: input }, dialectOf(route));
      this.learnIssued(output);
      const content = this.json({ input, output, error, notifications, remote }, dialectOf(route));
      return this.remarks({ ...recording, ...content });
    }
    const dialect = dialectOf(recording.request);
    const request = this.request(recording.request, dialect);
    return this.remarks({ ...recording, request, response: this.response(recording.response, dialect) });
  }

  #learnSent({ body, encoding }: RecordedRequest, { credentials, text }: Dialect): void {
    if (body === undefined || encoding === "base64" || this.#guessed) return;
    // In the app's own data a bare `token` may say what to fetch, and counts.
    const sent = credentials.areNamed
      ? namedSecrets(body, "argument")
          .filter(({ name }) => !isBareToken(name))
          .map(marked)
      : this.#namedIn(body, text.fields).map(markedForModel);
    for (const secret of sent) {
      // Another test may have a readable value by chance, and would then replay a placeholder in its place.
      if (isScrambled(unmarked(secret))) this.#values.learn(secret);
      else this.#values.learnPrivately(secret);
    }
  }

  /**
   * What a reply only echoes, it did not issue. The app has such a value anyway, so a replay that gave it a
   * placeholder too would make two values of one.
   */
  #issueNamed(named: NamedValue[], wasShown: WasShown = () => false): void {
    for (const { value } of named) {
      if (this.#hashOf(value) || (!this.knows(value) && wasShown(value))) continue;
      if (!isUnmistakable(value)) this.#values.learnPrivately(value);
      else if (!this.knows(value) || looksRandom(value)) this.#values.issue(value);
    }
  }

  /** Gives the credentials in data, and remembers its plain passwords. */
  #namedIn(data: Json, fields?: KnownFields, wasShown?: WasShown): NamedValue[] {
    const { secrets, words } = namedInData(data, fields);
    for (const word of words) if (!wasShown?.(word)) this.#words.set(word, true);
    return secrets;
  }

  #wordHider({ placeholderFor }: Hider): (text: string) => string {
    return (text) => (this.#words.has(text) ? placeholderFor(text) : text);
  }

  #replyWithoutWords(response: RecordedResponse, { credentials }: Dialect, hider: Hider): RecordedResponse {
    if (this.#words.size === 0 || !credentials.areNamed) return response;
    return { ...response, body: response.body.map((part) => hidePlainInText(part, this.#wordHider(hider))) };
  }

  #hidesNumbers(): boolean {
    return !this.#guessed && (this.#values.hasNumber || this.#patterns.length > 0);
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
    const inBytes = (base64: string): string => redactLegacyText(base64, (text) => this.text(text));
    if (encoding === "base64") return typeof body === "string" ? inBytes(body) : body;
    const redacted = this.#data(body, dialect, (data, hider) => hideFields(data, dialect, hider));
    return encoding === "multipart" && isObject(redacted)
      ? mapStrings(redacted, (text, field) => (field === "base64" ? inBytes(text) : text))
      : redacted;
  }

  /**
   * Hides the credential fields, and then searches the rest, which may repeat them. The search numbers every
   * placeholder that it meets, so a field holds a mark until then that leads back to its value.
   */
  #aroundFields<T>(hide: (hider: Hider) => T, search: (rest: T, rewriter: Rewriter) => T): T {
    const marks = new Map<string, string>();
    const placeholderFor = (value: string): string => {
      const mark = `[redacted:0${marks.size}]`;
      marks.set(mark, value);
      return mark;
    };
    const rest = hide({ ...this.#hider, placeholderFor });
    if (marks.size === 0) return search(rest, this.#numbering);
    const { replace } = this.#numbering;
    return search(rest, {
      ...this.#numbering,
      replace: (match) => replace({ ...match, value: marks.get(match.value) ?? match.value }),
    });
  }

  #data<T extends Json | undefined>(
    data: T,
    dialect: Dialect | undefined,
    withoutFields: (data: T, hider: Hider) => T,
  ): T {
    const quoted = this.#hidesNumbers() ? quoteNumbers(data, this.#findListed, dialect) : data;
    const hide = (hider: Hider): T => {
      const rest = withoutFields(quoted, hider);
      return rest && this.#words.size > 0 ? (hidePlainInData(rest, this.#wordHider(hider)) as T) : rest;
    };
    return this.#aroundFields(hide, (rest, rewriter) => rewriteJson(rest, { ...rewriter, dialect }));
  }

  #reply(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    const quoted = this.#hidesNumbers() ? quoteNumbersInReply(response, this.#findListed, dialect) : response;
    const redacted = this.#aroundFields(
      (hider) => this.#replyWithoutWords(hideReplyFields(quoted, dialect, hider), dialect, hider),
      (rest, rewriter) => rewriteResponse(rest, { ...rewriter, dialect }),
    );
    const isSame = redacted === response || redacted.body.join("") === response.body.join("");
    return isSame ? response : (dialect.text.afterRedaction?.(redacted) ?? redacted);
  }
}
