// Which named values are credentials. A name alone never decides: `page_token` and `FIRST_PASS_MODEL` hold none.
import { unescape as decoded } from "node:querystring";

/** From this length on, a credential is searched for whatever it looks like. A shorter one must be `isDistinctive`. */
export const MIN_SECRET_LENGTH = 16;

const SEGMENT = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g;
const NO_WORD = /[\da-f]{16}|[a-z]{21}|[A-Z]{21}|[A-Za-z\d]{40}|[\da-f]{8}(-[\da-f]{4}){3}/;

/**
 * Tells whether a value looks generated. In such a value, letters, capitals and digits alternate far more often than
 * in a name.
 */
export function looksRandom(value: string): boolean {
  if (value.length < MIN_SECRET_LENGTH || /\s/.test(value)) return false;
  if (NO_WORD.test(value)) return true;
  const pieces = value.match(/[A-Za-z\d]+/g) ?? [];
  const turns = (piece: string): number => (piece.match(SEGMENT)?.length ?? 1) - 1;
  const all = pieces.reduce((sum, piece) => sum + turns(piece), 0);
  return (
    all >= Math.max(5, value.length / 6) ||
    pieces.some((piece) => piece.length >= 12 && turns(piece) >= piece.length / 4)
  );
}

const ADDRESS = /^[\w+]+:\/\/|^(\.{0,2}\/|~\/|[A-Z]:\\).*(\.\w{2,5}|[\\/][a-z_.-]+)$/;
const VERSIONED_NAME = /^[\w/:.-]*[a-z][-/]?(\d\d?[a-z]?[-.][a-z\d]|20\d\d-?[01]\d-?[0-3]\d$)/i;
const SETTING = /^[A-Za-z]+[_ -][A-Za-z]+$|^<.*>$|^\$\{.*\}$|^(true|false)$/;

const mayBePassphrase = (value: string): boolean =>
  value.length >= MIN_SECRET_LENGTH && !ADDRESS.test(value) && !SETTING.test(value);

/**
 * Tells whether a person may have chosen the value as a password. Model names, settings, paths and URLs do not count.
 */
export const looksLikePassphrase = (value: string): boolean =>
  mayBePassphrase(value) && !(/[-/].*-/.test(value) && VERSIONED_NAME.test(value.slice(0, 200)));

const snakeCase = (name: string): string => name.replace(/(?<=[a-z])(?=[A-Z])|-/g, "_");

// A form writes a nested field as `user[password]`.
const SURE_NAME =
  /((API|SECRET|ACCESS|PRIVATE|MASTER|SIGNING|ENCRYPTION|SUBSCRIPTION)_?KEY|(ACCESS|AUTH|API|BEARER|REFRESH|SECURITY|SESSION)_?TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PWD|_PASS|AUTHORIZATION|COOKIE)S?_?\d*\]?$/i;
const DOUBTFUL_NAME =
  /(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PWD|CREDENTIAL|SIGNATURE|(^|_)(PASS|PAT|AUTH|DSN|SIG))S?\d*(_|$)/i;
const NAMES_SOMETHING_ELSE =
  /_(FILE|PATH|DIR|SOCK|URL|URI|HOST|DOMAIN|NAME|ID|TYPE|MODEL|VERSION)$|^(npm_package_|GIT_CONFIG_KEY_)|(^|_)(PAGE|PAGING|PAGINATION|NEXT|CONTINUATION|CURSOR|SYNC|RESUME|IDEMPOTENCY|WEBSOCKET|CACHE|PARTITION|SORT|ROUTING|OBJECT)_?(KEY|TOKEN)$/i;

/** Matches the ids that a server gives to the objects that it keeps. */
const OBJECT_ID =
  /^(vs|vsfb|file|asst|thread|run|msg|pmpt|conv|resp|cntr|batch|ftjob|skill|wf|video)[-_][A-Za-z\d]+$|^ft:/;
const KEY_OF_A_THING = /(^|_)(TENANT|CUSTOMER|DOC|DOCUMENT|RECORD|ROW|ITEM|ORDER|ISSUE)_?KEY$/i;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const WORD = /[A-Z]?[a-z]{4,}/g;

/** Tells whether a value identifies what the request is about, and so decides the answer. */
function namesAThing(name: string, value: string): boolean {
  if (OBJECT_ID.test(value)) return true;
  const isMostlyWords = value.replace(WORD, "").length < value.length / 2 && !NO_WORD.test(value);
  return KEY_OF_A_THING.test(name) && (UUID.test(value) || isMostlyWords);
}

/** Tells whether a value has the form of an id or a digest. Some secrets have that form too. */
export const looksLikeId = (value: string): boolean => OBJECT_ID.test(value) || /^[\da-f-]+$/i.test(value);

export const isCredentialName = (name: string): boolean => SURE_NAME.test(snakeCase(name));

/** A doubtful credential may as well say what to fetch, as `SPREADSHEET_KEY` does. It is hidden, and yet decides the answer. */
export type Certainty = "sure" | "doubtful";

const TOKEN_OF_A_THING = /(SHEET|DOC|DOCUMENT|FILE|FOLDER|ITEM|RECORD|ROW|TABLE|NODE|ORDER)_?TOKEN/i;
const USUALLY_SURE_NAME = /(TOKEN|CREDENTIAL|(^|_)(PASS|PAT|AUTH|DSN))S?_?\d*$/i;

/** How surely the name of a variable or a header says that it holds a credential, if it says so at all. */
export function certaintyOf(given: string): Certainty | undefined {
  const name = snakeCase(given);
  if (NAMES_SOMETHING_ELSE.test(name)) return undefined;
  if (SURE_NAME.test(name) || (USUALLY_SURE_NAME.test(name) && !TOKEN_OF_A_THING.test(name))) return "sure";
  return DOUBTFUL_NAME.test(name) ? "doubtful" : undefined;
}

/** Secrets travel between processes as lists of strings. In such a list, this prefix marks a doubtful one. */
export const DOUBTFUL = "doubtful:";

/** A client lists secrets of its environment here, each URL-encoded and ended by a comma. It is never forwarded. */
export const SECRETS_HEADER = "x-respool-secrets";

/** What containers, examples and forms have in a password's place. These protect nothing, and are everyday words. */
const STAND_IN =
  /^(passwords?|passphrase|postgres(ql)?|changeme|changeit|rabbitmq|keycloak|supabase|wordpress|localstack|clickhouse|cassandra|administrator|localhost|database|development|production|placeholder|whatever|anything|undefined|redacted|required|optional|disabled|incorrect|username|(secret|password)\d|123456789?0?)$/i;
const ONE_WORD_OR_NUMBER = /^(\p{Lu}?\p{Ll}+|\p{Lu}+|[\d.-]+)$/u;
/** A template, a mask or one of respool's own placeholders. */
const NOT_THE_VALUE = /^<.*>$|^\$\{|^\{\{|^\$[A-Z_]+$|^%\w+%$|^(.)\1*$|\*{3}|\.{3}|…|\[(redacted|hidden)/;

export const isStandInWord = (value: string): boolean => STAND_IN.test(value) || NOT_THE_VALUE.test(value);

export const isOneWordOrNumber = (value: string): boolean => ONE_WORD_OR_NUMBER.test(value);

/** Tells whether a password can be searched for in any text, without hiding the ordinary words there. */
export const isDistinctive = (value: string): boolean =>
  value.length >= (isOneWordOrNumber(value) ? 8 : 6) &&
  ![STAND_IN, NOT_THE_VALUE, ADDRESS].some((form) => form.test(value));

export const isPasswordName = (name: string): boolean =>
  /(PASS(WORD|WD|PHRASE)|_PWD|(^|_)PASS)S?_?\d*\]?$/i.test(snakeCase(name));

const hasLetterAndDigit = (text: string): boolean => /\d/.test(text) && /\p{L}/u.test(text);

/** Tells whether a credential of any length has a part that no word or name has. */
export const hasGeneratedPart = (value: string): boolean =>
  isDistinctive(value) && !/\s/.test(value) && (value.match(/[A-Za-z\d]{8,}/g) ?? []).some(hasLetterAndDigit);

/** Tells whether somebody chose the value as a password, given that they put it under this name. */
export function isChosenPassword(name: string, value: string): boolean {
  // A `FIRST_PASS` may well name a model or a step.
  const mayBeSetting = /pass$/i.test(name) && /^[a-z]+$|^[a-z\d]+[-_/:.][a-z\d_/:.-]+$/.test(value);
  return isPasswordName(name) && isDistinctive(value) && !mayBeSetting;
}

/** In data, most tokens and keys say what to fetch, so fewer names count there than among variables. */
const SURE_IN_DATA = /(AUTHORIZATION|OAUTH|BOT|PRIVATE|PERSONAL|(^|_)ID)_?TOKEN$|^PASS$/i;

/** Tells whether a field, or the name before a `=` or a `:` in a text, surely introduces a credential. */
export function namesCredentialInData(given: string): boolean {
  const name = snakeCase(given).replace(/_(VALUE|STRING)$/i, "");
  if (name === name.toUpperCase()) return certaintyOf(name) === "sure";
  return SURE_NAME.test(name) || SURE_IN_DATA.test(name);
}

export const withoutScheme = (value: string): string => value.replace(/^(Bearer|Basic|Token) +/i, "");

/** Tells whether a value is a secret, which redaction then searches for everywhere. */
export function isSecretValue(given: string, value: string): boolean {
  const name = snakeCase(given);
  if (NAMES_SOMETHING_ELSE.test(name)) return false;
  const isSure = SURE_NAME.test(name);
  if (!isSure && (!DOUBTFUL_NAME.test(name) || namesAThing(name, value))) return false;
  if (looksRandom(value)) return !ADDRESS.test(value) || (isSure && value.includes("://"));
  // A `KEY` or a `PASS` may well name a model. A password that only looks like a model's name is a password still.
  if (isSure && /(KEY|_PASS)S?_?\d*$/i.test(name)) return looksLikePassphrase(value);
  return (isSure || /TOKEN_?\d*$/i.test(name)) && mayBePassphrase(value);
}

/**
 * Whether a header or a query parameter says who is calling, and so is neither stored nor part of a key.
 * Under a name such as `api-key` a suite's stand-in `test` counts too, though it is no secret to search for.
 */
export function isCredential(given: string, value: string): boolean {
  const name = snakeCase(given);
  if (SURE_NAME.test(name)) return true;
  if (!DOUBTFUL_NAME.test(name) || NAMES_SOMETHING_ELSE.test(name)) return false;
  // A replay may have handed out a placeholder in place of the secret, as in a signed URL.
  return isSecretValue(name, withoutScheme(value)) || /^\[redacted(:\d+)?\]$/.test(value);
}

/** Tells whether a parameter with this name is a credential more often than not. */
export const isLikelyCredentialName = (name: string): boolean =>
  isCredentialName(name) ||
  /^((app|private|consumer|user|client|license)_?)?(key|token)$|^(auth|sig|signature)$/i.test(
    snakeCase(name),
  );

/** Among a call's credentials, this is the name under which the user of Basic authentication stands. */
export const basicUserIn = (header: string): string => `${header} user`;
export const isBasicUser = (name: string): boolean => /authorization user$/i.test(name);

// This quick test spares most headers the slower ones above.
const MAY_BE_CREDENTIAL = /auth|key|token|secret|cookie|pass|sig|credential|^openai-(org|proj)/i;

function secretsInField(name: string, field: string): string[] {
  if (name === SECRETS_HEADER) return field.split(",").map((secret) => decoded(secret));
  if (field.length < MIN_SECRET_LENGTH) return [];
  if (/^(set-)?cookie$/i.test(name))
    return field
      .split(/; */)
      .map((pair) => pair.slice(pair.indexOf("=") + 1))
      .filter(looksRandom);
  const value = withoutScheme(field);
  const isSecret = /^openai-(org|proj)/i.test(name)
    ? value.length >= MIN_SECRET_LENGTH
    : isSecretValue(name, value);
  if (!isSecret) return [];
  return [certaintyOf(name) === "doubtful" ? DOUBTFUL + value : value];
}

/** The secrets among the values of headers or query parameters. One whose name leaves a doubt has the mark `DOUBTFUL`. */
export const credentialsIn = (fields: Iterable<[string, string | string[] | undefined]>): string[] =>
  [...fields]
    .filter((field) => MAY_BE_CREDENTIAL.test(field[0]))
    .flatMap(([name, value]) => (typeof value === "string" ? secretsInField(name, value) : []));

/**
 * The keys that a call shows to its upstream, among its headers or query parameters. Unlike a secret to redact, such a
 * key may be of any length. With `certainty`, only the names that are that sure count.
 */
export function keysAmong(fields: Iterable<[string, unknown]>, certainty?: Certainty): string[] {
  return [...fields].flatMap(([name, value]) => {
    // A cookie comes from the server, and not from the app's settings.
    const own = name === SECRETS_HEADER || /cookie/i.test(name) ? undefined : certaintyOf(name);
    return own && own === (certainty ?? own) ? withoutScheme(String(value)) : [];
  });
}
