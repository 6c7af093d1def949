// The key of format 1. It is frozen: users' files were named by these very steps, so this folder keeps its own copy of
// the redaction, variables and normalising of that time, mistakes included. Fixtures that the release made hold it to that.

import { type RecordedRequest, TOOL_METHOD } from "../../core/http/exchange.js";
import { withoutPaths } from "../../core/json/paths.js";
import { asObject, canonicalJson, isObject } from "../../core/json/values.js";
import type { Identity, IdentityInputs } from "../../matching/identity.js";
import { hashKey } from "../../matching/key-hash.js";
import { callKey, callVersion, type KeyRequest, type Rules } from "../../matching/rules.js";
import { requestSlug, toolSlug } from "../../matching/slug.js";
import { countedBody, lastQuestion } from "./body.js";
import { withPlaceholders } from "./variables.js";

/** `request` is redacted as format 1 did it. That of a tool has the tool's version in `stored`. */
export async function key1(
  request: RecordedRequest,
  rules: Rules,
  { historyDigest: held, stored }: IdentityInputs,
): Promise<Identity> {
  const { upstream, method, path, query, encoding, exactIntegers = [] } = request;
  if (method === TOOL_METHOD) {
    const bound = withPlaceholders(request.body, rules.variables, true, stored?.variables);
    const scope = { tool: path, version: stored?.version };
    return {
      ...bound,
      stem: `${toolSlug(path)}.${hashKey(scope, bound.keyed)}`,
      scope,
      version: scope.version,
    };
  }
  let counted = countedBody(request);
  counted &&= withoutPaths(counted, rules.ignore ?? []);
  const patterns = encoding === "base64" ? undefined : rules.variables;
  const { keyed: body, variables } = withPlaceholders(counted, patterns, false, stored?.variables);
  const forCallback = (): KeyRequest => ({ method, path, body: structuredClone(asObject(body) ?? {}) });
  const { key, version: rule } = rules;
  const keyed = key && isObject(body) ? await callKey("key", () => key(forCallback())) : body;
  const todays = () =>
    typeof rule === "function" ? callVersion("version", () => rule(forCallback())) : rule;
  const version = stored ? stored.version : await todays();

  const text = exactIntegers.length ? canonicalJson(keyed) : "";
  const digits = exactIntegers.filter((integer) => text.includes(`${Number(integer)}`)).sort();
  const stream = (asObject(request.body)?.stream === true && asObject(keyed)?.stream !== true) || undefined;
  const integers = digits.length ? digits : undefined;
  const scope = { upstream, method, path, query, encoding, version, held, integers, stream };
  const stem = `${requestSlug({ method, path }, lastQuestion(keyed))}.${hashKey(scope, keyed)}`;
  return { stem, scope, keyed, version, variables };
}
