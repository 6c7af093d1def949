import type { Dialect } from "../core/dialect.js";
import type { RecordedRequest } from "../core/exchange.js";
import { asObject, canonicalJson, isObject, type Json, type JsonObject } from "../core/json.js";
import { withoutPaths } from "../core/paths.js";
import { hashKey } from "./key-hash.js";
import { callKey, callVersion, type KeyRequest, type Rules } from "./rules.js";
import { requestSlug, toolSlug } from "./slug.js";
import { type Bindings, bindVariables } from "./variables.js";

/** What decides which recording answers. Every step from request to `stem` is part of the format. */
export interface Identity {
  /** `<slug>.<key>`: the file name, less take and extension. */
  stem: string;
  /** All that is hashed beside the body: the route or the tool, the version, the conversation's state. */
  scope: JsonObject;
  /** What counts of the body or the arguments. */
  keyed: Json | undefined;
  version?: string;
  variables?: Bindings;
}

/** What a recording keeps of the day it was made, to be identified again. */
interface Stored {
  version?: string;
  variables?: Bindings;
}

/** The digits of those over-long integers that still count. */
function countedIntegers({ exactIntegers }: RecordedRequest, keyed: Json | undefined): string[] | undefined {
  if (!exactIntegers) return undefined;
  const text = canonicalJson(keyed);
  const counted = exactIntegers.filter((digits) => text.includes(String(Number(digits))));
  return counted.length ? counted.sort() : undefined;
}

/** `request` is already sanitized and redacted. `historyDigest` stands for what the server holds of it. */
export async function identifyRequest(
  request: RecordedRequest,
  dialect: Dialect,
  rules: Rules,
  { historyDigest, stored }: { historyDigest?: string; stored?: Stored } = {},
): Promise<Identity> {
  const { upstream, method, path, query, encoding } = request;
  let counted = dialect.keyParts(request);
  if (rules.ignore) counted &&= withoutPaths(counted, rules.ignore);
  const variables = encoding === "base64" ? undefined : rules.variables;
  const { value: body, bindings } = bindVariables(counted, variables, dialect, stored?.variables);

  const given = (): KeyRequest => ({ method, path, body: structuredClone(asObject(body) ?? {}) });
  const { key, version: versionRule } = rules;
  const keyed = key && isObject(body) ? await callKey("key", () => key(given())) : body;
  let version = stored?.version;
  if (!stored) {
    version =
      typeof versionRule === "function"
        ? await callVersion("version", () => versionRule(given()))
        : versionRule;
  }

  const scope = {
    upstream,
    method,
    path,
    query,
    encoding,
    version,
    held: historyDigest,
    integers: countedIntegers(request, keyed),
    // Whatever `key` or `ignore` leave out, a stream cannot answer a plain call.
    stream: (dialect.asksForStream(request.body) && !dialect.asksForStream(keyed)) || undefined,
  };
  const stem = `${requestSlug(method, path, dialect.question(keyed))}.${hashKey(scope, keyed)}`;
  return { stem, scope, keyed, version, variables: bindings };
}

/** `counted` is the tool's arguments, or what its `key` made of them, already redacted. */
export function identifyTool(
  name: string,
  counted: Json | undefined,
  dialect: Dialect,
  rules: Rules,
  { version, variables: recorded }: Stored,
): Identity {
  const { value: keyed, bindings } = bindVariables(counted, rules.variables, dialect, recorded);
  const scope = { tool: name, version };
  return {
    stem: `${toolSlug(name)}.${hashKey(scope, keyed)}`,
    scope,
    keyed,
    version,
    variables: bindings,
  };
}
