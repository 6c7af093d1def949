// Fields that are hidden for their place in a body, whatever they hold.
import { getOrInsert } from "../core/collections.js";
import { credentialsIn, isCredential, looksRandom, namesCredentialInData } from "../core/credentials.js";
import type { Dialect } from "../core/dialect.js";
import { editDocuments, type RecordedResponse } from "../core/http/exchange.js";
import { type Path, updateAt } from "../core/json/paths.js";
import { replaceSpans, stringValues } from "../core/json/text.js";
import { isObject, type Json, type JsonObject, parseJson } from "../core/json/values.js";
import { isPlaceholder } from "../matching/placeholders.js";
import { findKeyShapes } from "./key-shapes.js";
import { hashed, isBareToken } from "./named-secrets.js";

export const HASHED = /\[hidden:[\da-f]{16}\]/;
/** A provider's own way of hiding a value that it repeats. */
const MASKED = /^(<\w+>|\*+)$/;
const EVERYDAY_HEADER =
  /^(accept|content-|retry-after|x-ratelimit-|(user-agent|mcp-protocol-version|origin|referer|x-request-id)$)/i;

export interface Hider {
  placeholderFor(secret: string): string;
  /** Told the values that may come back elsewhere, as in an error's message. */
  learn(secrets: string[]): void;
  /** Asked before a field is hidden for its name, on a route whose dialect does not list it. */
  hidesNamed(value: string): boolean;
}

/** At the top of a body, these names mean the same in every API. */
const API_KEYS = [["api_key"], ["apiKey"]];
const ISSUED = [
  "access_token",
  "refresh_token",
  "id_token",
  "client_secret",
  "clientSecret",
  "signing_secret",
].map((name) => [name]);

/** The credentials below a field named `auth`, as in a vault. */
function pathsInAuth(value: Json | undefined, path: string[]): Path[] {
  if (isObject(value)) return Object.keys(value).flatMap((name) => pathsInAuth(value[name], [...path, name]));
  const name = path.at(-1) ?? "";
  return namesCredentialInData(name) || isBareToken(name) ? [path] : [];
}

function hideAt(body: Json, paths: readonly Path[], hider: Hider, hides = (_value: string) => true): Json {
  return paths.reduce<Json>(
    (rest, path) =>
      updateAt(rest, path, (value, name) =>
        typeof value === "string" && hides(value) ? hidden(value, name, path, hider) : value,
      ),
    body,
  );
}

/** A tool's token may be a stand-in such as `alice`, which decides its result. */
function hideNamedFields(body: Json, isTool: boolean, hider: Hider): Json {
  if (!isObject(body)) return body;
  const onTop = [...API_KEYS, ...(isTool ? [] : ISSUED)].filter(([name = ""]) => name in body);
  return hideAt(body, [...onTop, ...pathsInAuth(body.auth, ["auth"])], hider, hider.hidesNamed);
}

/** A path that ends in `*` names headers. One that holds no credential may still be private, and still decides the answer. */
function hidden(value: string, name: string, path: Path, hider: Hider): string {
  if (isPlaceholder(value)) return hider.placeholderFor(value);
  if (value === "" || HASHED.test(value)) return value;
  const isHeader = path.at(-1) === "*";
  if (isHeader && EVERYDAY_HEADER.test(name)) return value;
  if (!isHeader || isCredential(name, value) || findKeyShapes(value).length > 0) {
    hider.learn(credentialsIn([[isHeader ? name : "authorization", value]]));
    return hider.placeholderFor(value);
  }
  hider.learn([value.slice(value.lastIndexOf(" ") + 1)].filter(looksRandom));
  return hashed(name, value);
}

/** Paths with their common steps merged. */
type Tree = Map<string, Tree>;
const trees = new WeakMap<readonly Path[], Tree>();

function treeOf(paths: readonly Path[]): Tree {
  const tree: Tree = new Map();
  for (const path of paths) path.reduce((node, step) => getOrInsert(node, step, () => new Map()), tree);
  return tree;
}

/** Most bodies have none of the fields, which one walk tells. */
function hasAny(value: Json | undefined, tree: Tree): boolean {
  if (typeof value !== "object" || value === null) return tree.size === 0 && typeof value === "string";
  for (const [step, below] of tree) {
    const isThere =
      step === "*"
        ? Object.values(value).some((entry) => hasAny(entry, below))
        : hasAny((value as JsonObject)[step], below);
    if (isThere) return true;
  }
  return false;
}

export function hideFields(given: Json, { credentials, name }: Dialect, hider: Hider): Json {
  const body = hideNamedFields(given, name === "tool", hider);
  const paths = credentials.inRequest;
  const tree = getOrInsert(trees, paths, () => treeOf(paths));
  return hasAny(body, tree) ? hideAt(body, paths, hider) : body;
}

/** The same for a JSON text, whose other bytes stay. */
function hideInText(text: string, paths: readonly Path[], hider: Hider): string {
  const body = parseJson(text) ?? null;
  const replacements = new Map<string, string>();
  for (const path of paths) {
    updateAt(body, path, (value, name) => {
      // Placeholders are numbered later, with those in the rest of the reply.
      if (typeof value !== "string" || isPlaceholder(value) || MASKED.test(value)) return value;
      const replacement = hidden(value, name, path, hider);
      if (replacement !== value) replacements.set(`${name} ${value}`, replacement);
      return value;
    });
  }
  if (replacements.size === 0) return text;
  return replaceSpans(text, stringValues(text), ({ start, end, field }) => {
    const replacement = replacements.get(`${JSON.parse(`"${field}"`)} ${JSON.parse(text.slice(start, end))}`);
    return replacement && `"${replacement}"`;
  });
}

/** Returns the same object when there is nothing to hide. */
export function hideReplyFields(
  response: RecordedResponse,
  dialect: Dialect,
  hider: Hider,
): RecordedResponse {
  const paths = [...ISSUED, ...(dialect.credentials.inReply ?? [])];
  const names = [...new Set(paths.map((path) => `"${path.findLast((step) => step !== "*")}"`))];
  const mayHold = (text: string): boolean => names.some((name) => text.includes(name));
  if (response.encoding || !response.body.some(mayHold)) return response;
  const body = editDocuments(response, (text) => (mayHold(text) ? hideInText(text, paths, hider) : text));
  return body.join("") === response.body.join("") ? response : { ...response, body };
}
