// A placeholder can stand only in a string, so a secret that is a JSON number is first made into one.
import type { Dialect } from "../core/dialect.js";
import { editDocuments, type RecordedResponse } from "../core/http/exchange.js";
import { replaceSpans, tokensIn } from "../core/json/text.js";
import type { Json } from "../core/json/values.js";
import { argumentsTest, isJsonText } from "../matching/locate.js";
import { asNumberText, numbersBack } from "../matching/placeholders.js";
import { type Rewriter, rewriteJson, rewriteResponse } from "../matching/rewrite.js";
import { type Finder, type Match, patternFinder } from "../matching/search.js";

function numbersIn(json: string): Match[] {
  const numbers: Match[] = [];
  for (const { kind, value, start, end } of tokensIn(json))
    if (kind === "number") numbers.push({ name: kind, value, start, end });
  return numbers;
}

const quoted = ({ value }: Match): string => JSON.stringify(asNumberText(value));

/** For JSON inside a string. The search for secrets reads that as text, and so also finds a part of a number. */
const inTexts = (findSecrets: Finder, dialect: Dialect | undefined): Rewriter => ({
  find: (text) =>
    isJsonText(text) ? numbersIn(text).filter(({ value }) => findSecrets(value).length > 0) : [],
  replace: quoted,
  dialect,
});

/** For a document's own numbers. Only the app's data counts, since a limit or a count of tokens is never a secret. */
function inDocument(json: string, findSecrets: Finder, dialect: Dialect | undefined): string {
  if (!dialect || !isJsonText(json)) return json;
  const isData = dialect.text.fields.keysAreData ? () => true : argumentsTest(json, dialect);
  const secrets = numbersIn(json).filter(
    ({ value, start }) => findSecrets(value).some((secret) => secret.value === value) && isData(start),
  );
  return replaceSpans(json, secrets, quoted);
}

export function quoteNumbers<T extends Json | undefined>(
  value: T,
  findSecrets: Finder,
  dialect?: Dialect,
): T {
  const json = JSON.stringify([value]);
  const edited = inDocument(json, findSecrets, dialect);
  return rewriteJson(edited === json ? value : JSON.parse(edited)[0], inTexts(findSecrets, dialect));
}

export function quoteNumbersInReply(
  response: RecordedResponse,
  findSecrets: Finder,
  dialect: Dialect,
): RecordedResponse {
  const text = response.body.join("");
  const body = editDocuments(response, (json) => inDocument(json, findSecrets, dialect));
  const edited = body.join("") === text ? response : { ...response, body };
  return rewriteResponse(edited, { ...inTexts(findSecrets, dialect), dialect });
}

const findQuoted = patternFinder("number", /"\[number:[\d.eE+-]+\]"/);

/** Undoes `quoteNumbersInReply`. The texts go first, since joining a stream's pieces parses the numbers around them. */
export function unquoteNumbersInReply(response: RecordedResponse, dialect: Dialect): RecordedResponse {
  const rest = rewriteResponse(response, {
    find: findQuoted,
    replace: ({ value }) => numbersBack(value),
    dialect,
  });
  return { ...rest, body: editDocuments(rest, numbersBack) };
}

/** Finds a number that JavaScript would write otherwise, such as `20.0` or an id above 2^53. */
const findRespelled: Finder = (value) =>
  String(Number(value)) === value ? [] : [{ name: "number", value, start: 0, end: value.length }];

/** Has `write` make a reply from another. That parses a tool's arguments, so such numbers go through it as strings. */
export function keepingDigits(
  response: RecordedResponse,
  { from, to }: { from: Dialect; to: Dialect },
  write: (quoted: RecordedResponse) => RecordedResponse,
): RecordedResponse {
  const quoted = quoteNumbersInReply(response, findRespelled, from);
  return quoted === response ? write(response) : unquoteNumbersInReply(write(quoted), to);
}
