// Secrets that are known by their form, and so on every machine. What these match decides keys.
// The list is our own: secretlint's rules need Node 22, and lint whole files where we need one quick test per string.

import { unescape as decoded } from "node:querystring";
import { isCredentialName, looksRandom } from "../core/credentials.js";
import { replaceSpans } from "../core/json/text.js";
import { anyOf, type Finder, type Match, patternFinder } from "../matching/search.js";
import { COLOUR_CODE, ESCAPE } from "./colour-codes.js";

const KEY_SHAPES = [
  /sk-(?:proj|svcacct|admin|ant|or|live|test)-[\w-]{16,}/,
  /(?:gsk_|xai-|hf_|npm_|ek_|gh[pousr]_|csk-|pplx-|r8_)[A-Za-z0-9]{30,}/,
  /(?:fw_|[sr]k_live_|[sr]k_test_)[A-Za-z0-9]{20,}/,
  /whsec_[A-Za-z0-9+/]{20,}={0,2}/,
  /(?:github_pat_|glpat-|xox[abprs]-|GOCSPX-|pcsk_|lsv2_[ps][tk]_)[\w-]{20,}/,
  /(?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9+/])/,
  /(?:ABSK[A-Za-z0-9+/]{60,}|bedrock-api-key-[A-Za-z0-9+/]{30,})={0,2}/,
  /AIza[\w-]{35}(?![\w+/])/,
  /(?:AQ\.[\w-]{30,}|ya29\.(?:[a-z]\.)?[\w-]{20,})/,
  // Azure's keys carry a fixed mark in their middle.
  /[A-Za-z0-9]{52}JQQJ9[9DH][A-Za-z0-9]{18,30}={0,2}/,
  /(?<=(?:Account|SharedAccess)Key=)[A-Za-z0-9+/]{40,}={0,2}/,
  /eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=:,\\-]{0,8000}?-----END [A-Z ]{0,20}PRIVATE KEY-----/,
];

/** Codes that end in a letter or a digit, and yet stand between words: escapes, and a terminal's colours. */
const BETWEEN_WORDS = [
  "%(?:25)?[0-9A-Fa-f]{2}",
  String.raw`\\(?:[nrtbfv0]|x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4})`,
  String.raw`\[[\d;:]{0,40}[mK]`,
  COLOUR_CODE,
].join("|");

const atWordStart = (shapes: RegExp[]): Finder =>
  patternFinder(
    "key shape",
    new RegExp(
      `(?:(?<![A-Za-z0-9])|(?<=${BETWEEN_WORDS}))(?:${shapes.map(({ source }) => source).join("|")})`,
    ),
  );

/** Words start like these too, as `sk-learn-RandomForestClassifier` does. */
const findDoubtful = atWordStart([/(?:sk-|tvly-|nvapi-)[\w-]{20,}/]);
const hasRandomRun = ({ value }: Match): boolean =>
  value.match(/[A-Za-z0-9]{16,}/g)?.some(looksRandom) ?? false;

const QUERY = /(?<=\?)[\w-]+=[^\s"'<>\\`)\]#?]*/g;
const SIGNATURE = /(?:^|[&;])(?:sig|(?:x-(?:amz|goog)-)?signature)=([^&]{8,})/i;
const SIGNING_NAME =
  "(?:sig|signature|s[vtpres]|s[ip]r|sip?|srt|ses|sdd|sk(?:oid|tid|[tesv])|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid" +
  "|x-(?:amz|goog)-(?:algorithm|credential|date|expires|signedheaders|security-token|signature))";
const findSigning = patternFinder(
  "signed URL",
  new RegExp(`(?<=^|[&;])${SIGNING_NAME}=[^&]*(?:&(?:amp;)?${SIGNING_NAME}=[^&]*)*`, "i"),
);

/** A URL's signature goes with its dates and permissions, since they all change when it is signed anew. */
function findSignedUrls(text: string): Match[] {
  if (!/sig(nature)?=/i.test(text)) return [];
  return [...text.matchAll(QUERY)].flatMap(({ 0: written, index }) => {
    const query = written.replace(/[.,;:!]$/, "");
    // A word in its place, such as REDACTED, signs nothing.
    if (/^([A-Z_]*|[a-z_]*)$/.test(SIGNATURE.exec(query)?.[1] ?? "")) return [];
    return findSigning(query).map((run) => ({ ...run, start: index + run.start, end: index + run.end }));
  });
}

/** A URL's path and query less its signature, or less the placeholder that a replay handed out for that. */
export function withoutSignature(target: string): string {
  const unsigned = replaceSpans(target, findSignedUrls(target), () => "");
  return unsigned.replace(/(?<=[?&])(\[|%5B)redacted((:|%3A)\d+)?(\]|%5D)=?(?=&|$)/g, "");
}

const URL_PASSWORD = /:\/\/[^\s:/@]{0,100}:(?<value>[^\s/@"<>\\]{16,200})(?=@)/g;
const URL_PARAMETER = /(?:[?&]|&amp;)(?<name>[\w-]{1,40})=(?<value>[\w+/.=%~-]{15,}[\w+/=~-])/g;

/** A URL's password, and a parameter such as `api_key`. A bare `token` or `key` may as well say what to fetch. */
function findUrlCredentials(text: string): Match[] {
  if (!text.includes("://")) return [];
  return [...text.matchAll(URL_PASSWORD), ...text.matchAll(URL_PARAMETER)].flatMap((found) => {
    const { name = "password", value = "" } = found.groups ?? {};
    if (!isCredentialName(name) || !looksRandom(decoded(value))) return [];
    const end = found.index + found[0].length;
    return [{ name: "URL credential", value, start: end - value.length, end }];
  });
}

export const findKeyShapes = anyOf([
  atWordStart(KEY_SHAPES),
  (text) => findDoubtful(text).filter(hasRandomRun),
  findSignedUrls,
  findUrlCredentials,
]);

const PREFIX_END =
  /sk[-_]|[er]k_|ai-|hf_|pm_|h[pousr]_|fw_|ec_|at[_-]|x[abprs]-|PX-|lx-|ly-|pi-|r8_|v2_|AQ\.|29\.|ey=/;

// Every request pays for this one. It starts at rare characters and looks back from there, which is quickest.
const HINT = new RegExp(
  String.raw`[-_.=][\w+/.=%\\-]{7}(?:[\w+/.=\\-]{9}(?<=(?:${PREFIX_END.source}).{16})|(?<=(?:ig=|re=|\.(?=eyJ)|-(?=--BEGIN)).{7}))` +
    String.raw`|A[KS]IA|AIza|ABSK|QJ(?<=JQQJ)|@(?<=:[^\s/@]{16,200}@)|=(?<=[?&;][\w-]{1,40}=)[\w+/.=%~\\-]{16}|\\u00[2-7]|\[(?:redacted|(?<=${ESCAPE}\[))`,
);

/** A quick test that is false only for a text with no key shape, colour code or placeholder, however it is escaped. */
export const mayHoldKeyShape = (text: string): boolean => HINT.test(text);
