// What a run has done to the things that a server keeps under an id: files, vector stores, assistants and the like.
// It goes by ids and by the shape of a route, so it serves any dialect.
import type { LRUCache } from "lru-cache";
import { recentMap } from "../core/collections.js";
import type { Dialect, ObjectUse } from "../core/dialect.js";
import { digest } from "../core/digest.js";
import { type Exchange, pathBeforeShape, type RecordedRequest } from "../core/http/exchange.js";
import { asString, type Json, stringsOf } from "../core/json/values.js";
import type { HttpRecording } from "../core/recording.js";
import type { Identity, IdentityInputs } from "../matching/identity.js";

const MAX_OBJECTS = 100_000;
const MAX_NAME_LENGTH = 300;

/** Unlike a plain word, which a prompt may hold by chance. */
const mayBeId = (text: string): boolean => /^[\w.:-]{4,}$/.test(text) && /[\d_A-Z-]/.test(text);

/** An id may stand alone, or at the end of a resource's name or address. */
function idsIn(value: Json | undefined): string[] {
  const names = stringsOf(value).filter(({ length }) => length <= MAX_NAME_LENGTH);
  return names.map((name) => name.slice(name.lastIndexOf("/") + 1)).filter(mayBeId);
}

/** Each follows the name of its collection, as in `/things/<id>/parts/<id>`. */
function idsInPath(path: string): string[] {
  const segments = path.split("/").map((segment) => segment.split(":")[0] ?? "");
  const ids: string[] = [];
  for (const [index, segment] of segments.entries()) {
    const before = segments[index - 1] ?? "";
    if (before.endsWith("s") && before !== ids.at(-1) && mayBeId(segment)) ids.push(segment);
  }
  return ids;
}

function useOf(request: RecordedRequest, dialect: Dialect): ObjectUse {
  const { method, path, encoding } = request;
  if (method === "GET" || method === "HEAD" || !dialect.effects.isStateful(request)) return "reads";
  const known = dialect.effects.objectUse?.(request);
  if (known) return known;
  if (method === "DELETE" || encoding === "multipart") return "adds";
  return path.endsWith(`/${idsInPath(path).at(-1)}`) ? "edits" : "asks";
}

function idOfReply({ response }: Exchange, dialect: Dialect): string | undefined {
  const reply = dialect.reader.fold(response);
  const name = asString(reply?.name);
  return idsIn(asString(reply?.id) ?? (name?.includes("/") ? name : undefined))[0];
}

/** Of a path only the last id counts, so that a poll for one file does not depend on how far the others are. */
const idsNamed = ({ method, path, query }: RecordedRequest, body: Json | undefined): string[] => [
  // A listing names its collection, which goes by its path.
  ...(method === "GET" ? [path] : []),
  ...idsInPath(path).slice(-1),
  ...idsIn([[...new URLSearchParams(query).values()], body ?? null]),
];

/** The path that lists what a change made or names. A collection inside an object is a part of that object. */
function collectionOf(path: string, [target, inner]: string[]): string[] {
  if (target === undefined) return [path];
  return inner === undefined && path.endsWith(`/${target}`) ? [path.slice(0, -target.length - 1)] : [];
}

function digestsOf(
  ids: string[],
  digestOf: (id: string) => string | undefined,
): Record<string, string> | undefined {
  const known = [...new Set(ids)].flatMap((id) => {
    const state = digestOf(id);
    return state === undefined ? [] : [[id, state]];
  });
  return known.length ? Object.fromEntries(known) : undefined;
}

/** What a recording saw, less the objects that today's rules leave out of its key. */
export function objectsSeenBy({ request, objects }: HttpRecording): IdentityInputs["objectsNamed"] {
  const seen = new Map(Object.entries(objects?.seen ?? {}));
  return seen.size ? (body) => digestsOf(idsNamed(request, body), (id) => seen.get(id)) : undefined;
}

/** A change is stored, not worked out on replay, so that `rekey` and new redactions leave later keys alone. */
export function objectMarks(
  exchange: Exchange,
  dialect: Dialect,
  { stem, objects }: Identity,
): HttpRecording["objects"] {
  const changes = exchange.response.status < 300 && useOf(exchange.request, dialect) !== "reads";
  const change = changes ? digest(stem + idOfReply(exchange, dialect)) : undefined;
  return objects || change ? { seen: objects, change } : undefined;
}

class ServerObject {
  /** Changes that may come in any order. */
  readonly added = new Set<string>();
  /** In order. */
  readonly edits = new Set<string>();
  /** The last change to each part that was deleted or updated, such as a store's file. For one part, order decides. */
  readonly latest = new Map<string, string | undefined>();
  /** The ids that its changes named, such as an assistant's vector store. */
  readonly links = new Set<string>();
  /** Some change to it was recorded in a format that keys questions by it. */
  isTracked = false;
}

export class ServerObjects {
  #objects: LRUCache<string, ServerObject> | undefined;
  /** Goes up with each change, so that keys made before can be told apart. */
  generation = 0;

  /** Nothing while no object can bear on the request. */
  namedBy(request: RecordedRequest, dialect: Dialect): IdentityInputs["objectsNamed"] {
    if (!this.#objects) return undefined;
    const use = useOf(request, dialect);
    // The reply to a plain change only confirms it, and such changes may run side by side.
    if (use === "adds" || use === "edits") return undefined;
    return (body) => digestsOf(idsNamed(request, body), (id) => this.#digestOf(id));
  }

  /** Whether a change to one of the key's objects was recorded with a digest. Older recordings cannot have seen it. */
  hasTrackedChange({ objects = {} }: Identity): boolean {
    return Object.keys(objects).some((id) => this.#reachedFrom(id).some(([, { isTracked }]) => isTracked));
  }

  note(
    request: RecordedRequest,
    response: () => Exchange["response"],
    { objects: marks, recordedAt }: Pick<HttpRecording, "objects"> & { recordedAt?: string },
    dialect: Dialect,
  ): void {
    const usual = useOf(request, dialect);
    // A dialect that knew less of the route may have marked the call as a change, and later keys were made from that.
    const use = usual === "reads" && marks?.change ? "asks" : usual;
    const exchange = use === "reads" ? undefined : { request, response: response() };
    if (!exchange || exchange.response.status >= 300) return;
    const path = pathBeforeShape(request);
    const [targets, named] = [idsInPath(path), idsIn(request.body)];
    const id = idOfReply(exchange, dialect);
    const created = id === undefined || targets.includes(id) || named.includes(id) ? [] : [id];
    if (targets.length + created.length === 0) return;
    // An older recording has no digest. Its time tells it from others, and never changes.
    const change = marks?.change ?? digest(`${recordedAt}${id}`);
    this.#objects ??= recentMap(MAX_OBJECTS);
    this.generation++;
    const collections = collectionOf(path, targets);
    const part = targets.length > 1 ? targets.at(-1) : undefined;
    for (const changed of [...targets, ...created, ...collections]) {
      const object = (!created.includes(changed) && this.#objects.get(changed)) || new ServerObject();
      const isCollection = collections.includes(changed);
      object.edits.delete(change);
      (use === "adds" || isCollection ? object.added : object.edits).add(change);
      for (const link of isCollection ? [] : named) {
        object.links.add(link);
        if (object.latest.has(link)) object.latest.set(link, change);
      }
      if (use === "adds" && part !== undefined && part !== changed)
        object.latest.set(part, request.method === "DELETE" ? undefined : change);
      object.isTracked ||= marks?.change !== undefined;
      this.#objects.set(changed, object);
    }
  }

  #reachedFrom(id: string): [string, ServerObject][] {
    const reached: [string, ServerObject][] = [];
    // The set grows as it is walked.
    const ids = new Set([id]);
    for (const next of ids) {
      const object = this.#objects?.get(next);
      if (!object) continue;
      reached.push([next, object]);
      for (const link of object.links) ids.add(link);
    }
    return reached;
  }

  #digestOf(id: string): string | undefined {
    const states = this.#reachedFrom(id).map(([, { added, edits, latest }]) =>
      [[...added].sort(), [...edits], ...[...latest.values()].filter(Boolean).sort()].join(";"),
    );
    return states.length ? digest(states.sort().join("\n")) : undefined;
  }
}
