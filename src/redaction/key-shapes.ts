import { patternFinder } from "../matching/search.js";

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
export const findKeyShapes = patternFinder(
  "key shape",
  new RegExp(
    `(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2}|\\\\[nrt]))(?:${KEY_SHAPES.map(({ source }) => source).join("|")})`,
  ),
);

/**
 * Every shape holds one of these, unless a `\u00` escape hides it. Each starts with three fixed characters,
 * which lets the regex engine skip through a text.
 */
export const KEY_SHAPE_HINT =
  /(?:sk[-_]|ai-|hf_|pm_|[er]k_|h[pousr]_|fw_|ec_|at[_-]|x[abprs]-|A[KS]I|AIz)[\w-]{16}|eyJ|--BEGIN|\\u00[2-7]/;
