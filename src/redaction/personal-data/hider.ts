import type { Dialect } from "../../core/dialect.js";
import type { RecordedRequest, RecordedResponse } from "../../core/http/exchange.js";
import type { Json } from "../../core/json/values.js";
import { type Rewriter, rewriteResponse, rewriteText } from "../../matching/rewrite.js";
import { anyOf, type Match } from "../../matching/search.js";
import { CardFinder, cardStandIn } from "./cards.js";
import { CUT, CutValues } from "./cut-values.js";
import { emailStandIn, findEmails } from "./emails.js";
import { PhoneFinder, phoneStandIn } from "./phones.js";

const MAY_BE_PERSONAL = /@|%40|&#64;|\\u0040|\d(?:\W{0,3}\d){6}/;
const LONG_JSON_NUMBER = /(?=\d{7})(?<=(?:[:[,]|^)\s{0,99})\d{7,19}(?=\s*(?:[,}\]]|$))/g;

function standIn({ name, value }: Match): string {
  if (name === "email") return emailStandIn(value);
  return name === "card" ? cardStandIn(value) : phoneStandIn(value);
}

/** Replaces e-mail addresses, card numbers and phone numbers with stand-ins. A stand-in stays as it is. */
export class Hider {
  readonly #cutValues = new CutValues(standIn);
  readonly #findWhole = anyOf([findEmails, new CardFinder().find, new PhoneFinder().find]);
  readonly #rewriter: Rewriter = {
    find: (text) => (MAY_BE_PERSONAL.test(text) ? this.#find(text) : []),
    mayMatch: (text) => MAY_BE_PERSONAL.test(text),
    replace: (match) => (match.name === CUT ? this.#cutValues.replace(match.value) : standIn(match)),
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
    const whole = this.#findWhole(text);
    for (const match of whole) this.#cutValues.learn(match);
    return [...whole, ...this.#cutValues.find(text)];
  }

  #query(query: string): string {
    const pairs = [...new URLSearchParams(query)];
    const hidden = pairs.flatMap(([name, value]) => Object.entries(this.json({ [name]: value })));
    return hidden.join() === pairs.join() ? query : new URLSearchParams(hidden).toString();
  }
}
