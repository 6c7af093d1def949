import { hash } from "node:crypto";
import type { RecordedRequest } from "../core/exchange.js";
import { asObject, canonicalJson, isObject, type Json, type JsonObject } from "../core/json.js";
import { withoutPaths } from "../core/paths.js";
import { hashKey } from "./key-hash.js";
import { normaliseBody } from "./normalise.js";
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

export const digest = (text: string): string => hash("sha256", text).slice(0, 20);

/** The digits of those over-long integers that still count. */
function countedIntegers({ exactIntegers }: RecordedRequest, keyed: Json | undefined): string[] | undefined {
  if (!exactIntegers) return undefined;
  const text = canonicalJson(keyed);
  const counted = exactIntegers.filter((digits) => text.includes(String(Number(digits))));
  return counted.length ? counted.sort() : undefined;
}

const streams = (body: Json | undefined): boolean => asObject(body)?.stream === true;

/** `request` is already sanitized and redacted. `held` stands for what its conversation holds. */
export async function identifyRequest(
  request: RecordedRequest,
  rules: Rules,
  { held, stored }: { held?: string; stored?: Stored } = {},
): Promise<Identity> {
  const { upstream, method, path, query, encoding } = request;
  let counted = request.body === undefined ? undefined : normaliseBody(path, request.body);
  if (rules.ignore) counted &&= withoutPaths(counted, rules.ignore);
  const variables = encoding === "base64" ? undefined : rules.variables;
  const { value: body, bindings } = bindVariables(counted, variables, {
    recorded: stored?.variables,
    isApiBody: true,
  });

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
    held,
    integers: countedIntegers(request, keyed),
    // Whatever `key` or `ignore` leave out, a stream cannot answer a plain call.
    stream: (streams(request.body) && !streams(keyed)) || undefined,
  };
  const stem = `${requestSlug(method, path, keyed)}.${hashKey(scope, keyed)}`;
  return { stem, scope, keyed, version, variables: bindings };
}

/** `counted` is the tool's arguments, or what its `key` made of them, already redacted. */
export function identifyTool(
  name: string,
  counted: Json | undefined,
  rules: Rules,
  { version, variables: recorded }: Stored,
): Identity {
  const { value: keyed, bindings } = bindVariables(counted, rules.variables, { recorded, isApiBody: false });
  const scope = { tool: name, version };
  return {
    stem: `${toolSlug(name)}.${hashKey(scope, keyed)}`,
    scope,
    keyed,
    version,
    variables: bindings,
  };
}
