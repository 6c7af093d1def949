import type { Dialect } from "../core/dialect.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import { withoutPaths } from "../core/json/paths.js";
import { asObject, canonicalJson, isObject, type Json, type JsonObject } from "../core/json/values.js";
import type { Remote } from "../core/recording.js";
import { type Unmarked, withMarks, withoutMarks, withSorted } from "./as-written.js";
import type { AnnouncedPaths } from "./folders.js";
import { hashKey } from "./key-hash.js";
import { callKey, callVersion, type KeyRequest, type Rules } from "./rules.js";
import { inferredSlug, requestSlug, toolSlug } from "./slug.js";
import type { Pairs } from "./todays-values.js";
import { type Bindings, bindSecrets } from "./variables.js";
import { type Origin, withoutVarying } from "./varying.js";

/** Hashed into every key, so that none is ever taken for a key of format 1. */
const KEY_VERSION = 2;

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
  /** Digests of the server objects that count, by id. */
  objects?: Record<string, string>;
  /** The folders that the request or an earlier one of its run named, for the `paths` preset. */
  announced?: AnnouncedPaths;
}

/** A key whose recordings may answer a call. */
export interface Candidate extends Pick<Identity, "stem" | "variables"> {
  /** The takes whose own content shows that they answer another request. */
  refuted?: ReadonlySet<number>;
  /** Its replies are streamed where the call is plain, or the like. */
  isOtherStyle?: true;
  /** The key is the call's only if these values are secrets. */
  secrets?: string[];
  /** The key is the call's only if the app holds these ids in the place of recorded ones. */
  ids?: Pairs;
}

/** What a recording keeps of the day it was made, to be identified again. */
interface Stored extends Origin {
  version?: string;
}

/** What counts in a key and is not in the request. */
export interface IdentityInputs {
  /** Stands for what the server holds of the conversation. */
  historyDigest?: string;
  /** Digests of the server objects that the run has changed, and that the route or what counts of the body names. */
  objectsNamed?: (body: Json | undefined) => Record<string, string> | undefined;
  /** Spares a search for placeholders, when the request is known to hold none. */
  lacksSecrets?: boolean;
  stored?: Stored;
  announced?: AnnouncedPaths;
}

/** The digits of those over-long integers that `key` has left in, in the order of their places. */
function countedIntegers({ integers }: Unmarked, keyed: Json | undefined): string[] | undefined {
  const text = canonicalJson(keyed);
  const counted = [...integers]
    .filter(([, { rounded }]) => text.includes(String(rounded)))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  return counted.length ? counted.map(([, { digits }]) => digits) : undefined;
}

/** Works out a key, and changes nothing. `request` is already sanitized and redacted. */
export async function identifyRequest(
  request: RecordedRequest,
  dialect: Dialect,
  rules: Rules,
  { historyDigest, objectsNamed, lacksSecrets, stored, announced }: IdentityInputs = {},
): Promise<Identity> {
  const { upstream, method, path, prefix, query, headers, encoding } = request;
  const countedPath = dialect.key.path ?? ((whole: string) => whole);
  const route = { upstream, method, path: countedPath(path), prefix: prefix && countedPath(prefix) };
  const marked = withMarks(request);
  const parts = dialect.key.parts(marked);
  let counted = parts;
  if (rules.ignore) counted &&= withoutPaths(counted, rules.ignore);
  if (rules.unordered) counted &&= withSorted(counted, rules.unordered);
  const asWritten = marked !== request && counted !== undefined ? withoutMarks(counted) : undefined;
  if (asWritten) counted = asWritten.value;
  const paths = announced?.copy();
  const bound =
    encoding === "base64" ? { value: counted } : withoutVarying(counted, dialect, rules, stored, paths);
  const { value: body, bindings } = lacksSecrets ? bound : bindSecrets(bound);

  const given = (): KeyRequest => ({ method, path, body: structuredClone(asObject(body) ?? {}) });
  const { key } = rules;
  const keyed = key && isObject(body) ? await callKey("key", () => key(given())) : body;
  const versionRule = (stored ?? rules).version;
  const version =
    typeof versionRule === "function"
      ? await callVersion("version", () => versionRule(given()))
      : versionRule;

  const objects = objectsNamed?.(key ? keyed : counted);
  const scope = {
    key: KEY_VERSION,
    ...route,
    query,
    // `sanitize` may have deleted the last one.
    headers: Object.keys(headers ?? {}).length > 0 ? headers : undefined,
    encoding,
    version,
    held: historyDigest,
    objects,
    integers: asWritten && countedIntegers(asWritten, keyed),
    propertyOrders: asWritten && Object.keys(asWritten.orders).length ? asWritten.orders : undefined,
    // Whatever `key` or `ignore` leave out, a stream cannot answer a plain call.
    stream: (dialect.key.asksForStream(parts) && !dialect.key.asksForStream(keyed)) || undefined,
  };
  const respelled = dialect.key.respell && isObject(keyed) ? dialect.key.respell(keyed, path) : keyed;
  const stem = `${requestSlug(route, dialect.key.question(keyed))}.${hashKey(scope, respelled, true)}`;
  return { stem, scope, keyed, version, objects, variables: bindings, announced: paths };
}

/** `counted` is the tool's arguments, or what its `key` made of them, already redacted. */
export function identifyTool(
  name: string,
  counted: Json | undefined,
  dialect: Dialect,
  rules: Rules,
  { version, remote, inferred, ...origin }: Stored & { remote?: Remote; inferred?: true },
): Identity {
  const whole = remote ? { ...remote.context, input: counted } : counted;
  const { value: keyed, bindings } = bindSecrets(withoutVarying(whole, dialect, rules, origin));
  const scope = {
    key: KEY_VERSION,
    tool: name,
    server: remote?.server,
    method: remote?.method,
    version,
    inferred,
  };
  return {
    stem: `${inferred ? inferredSlug(name) : toolSlug(name, remote?.server)}.${hashKey(scope, keyed)}`,
    scope,
    keyed,
    version,
    variables: bindings,
  };
}
