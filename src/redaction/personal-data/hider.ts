import type { Dialect } from "../../core/dialect.js";
import type { RecordedRequest, RecordedResponse } from "../../core/http/exchange.js";
import type { Json } from "../../core/json/values.js";
import { type Rewriter, rewriteResponse, rewriteText } from "../../matching/rewrite.js";
import { anyOf, type Match } from "../../matching/search.js";
import { HAS_ASCII_FORM, inAscii, inScriptOf } from "./ascii.js";
import { cardStandIn, findCards } from "./cards.js";
import { CUT, CutValues } from "./cut-values.js";
import { emailStandIn, findEmails } from "./emails.js";
import { PhoneFinder, phoneStandIn } from "./phones.js";

const HINT_OF_VALUE = /@|%40|&#64;|\\u[\da-f]{4}|\d(?:\W{0,3}\d){6}|\d{4}\D{1,8}\d{3}/i;
const mayBePersonal = (text: string): boolean => HINT_OF_VALUE.test(text) || HAS_ASCII_FORM.test(text);
const LONG_JSON_NUMBER = /(?=\d{7})(?<=(?:[:[,]|^)\s{0,99})\d{7,19}(?=\s*(?:[,}\]]|$))/g;

function standIn({ name, value }: Match): string {
  if (name === "email") return emailStandIn(value);
  return name === "card" ? cardStandIn(value) : phoneStandIn(value);
}

/** Replaces e-mail addresses, card numbers and phone numbers with stand-ins. A stand-in stays as it is. */
export class Hider {
  readonly #cutValues = new CutValues(standIn);
  readonly #findWhole = anyOf([findEmails, findCards, new PhoneFinder().find]);
  readonly #rewriter: Rewriter = {
    find: (text) => (mayBePersonal(text) ? this.#find(text) : []),
    mayMatch: mayBePersonal,
    replace: (match) => this.#replace(match),
    inKeys: true,
  };

  text(text: string): string {
    return rewriteText(text, this.#rewriter);
  }

  /** With a dialect, its ciphertext and media are left alone. */
  json<T extends Json | undefined>(value: T, dialect?: Dialect): T {
    // The value is searched as a text, which shows the name beside each field, and its numbers too.
    const json = JSON.stringify([value ?? null]);
    const hidden = rewriteText(json, { ...this.#rewriter, dialect });
    return hidden === json ? value : JSON.parse(hidden)[0];
  }

  /**
   * Gives a function that puts in only those stand-ins that `captured` holds. What has passed through it can be compared
   * with a capture: a value does not differ from its own stand-in, and a new value still shows as it is.
   */
  asIn(captured: unknown): <T>(value: T) => T {
    const held = JSON.stringify(captured ?? null);
    const find = (text: string): Match[] =>
      this.#rewriter.find(text).filter((match) => held.includes(this.#replace(match)));
    return (value) => JSON.parse(rewriteText(JSON.stringify([value]), { ...this.#rewriter, find }))[0];
  }

  request(request: RecordedRequest, dialect: Dialect): RecordedRequest {
    const { query, body, encoding } = request;
    const isBinary = encoding === "base64";
    const hidden = this.json({ ...request, body: isBinary ? null : body }, dialect);
    return { ...hidden, ...(isBinary && { body }), ...(query && { query: this.#query(query) }) };
  }

  response(response: RecordedResponse, dialect: Dialect): RecordedResponse {
    const headers = this.json(response.headers);
    if (response.encoding) return { ...response, headers };
    // The finders learn from the whole reply first, in which they see the name beside each field.
    this.#find(response.body.join(""));
    const inTexts = rewriteResponse(response, { ...this.#rewriter, dialect }).body;
    const body = inTexts.map((part) => part.replace(LONG_JSON_NUMBER, (number) => this.text(number)));
    if (body.join("") === response.body.join("")) return { ...response, headers };
    const hidden = { ...response, headers, body };
    return dialect.text.afterRedaction?.(hidden) ?? hidden;
  }

  #find(text: string): Match[] {
    const ascii = inAscii(text);
    const whole = this.#findWhole(ascii);
    for (const match of whole) this.#cutValues.learn(match);
    return [...whole, ...this.#cutValues.find(ascii)].map((match) => ({
      ...match,
      value: text.slice(match.start, match.end),
    }));
  }

  #replace(match: Match): string {
    const value = inAscii(match.value);
    const replaced = match.name === CUT ? this.#cutValues.replace(value) : standIn({ ...match, value });
    const isAddress = match.name === "email" || value.includes("@");
    return isAddress ? replaced : inScriptOf(match.value, replaced);
  }

  #query(query: string): string {
    const pairs = [...new URLSearchParams(query)];
    const hidden = pairs.flatMap(([name, value]) => Object.entries(this.json({ [name]: value })));
    return hidden.join() === pairs.join() ? query : new URLSearchParams(hidden).toString();
  }
}
