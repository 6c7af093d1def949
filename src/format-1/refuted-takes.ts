// Key 1 overlooked some of what decides an answer. Where an old file's own content shows that it answers another
// request, it must not be served.
import type { RecordedRequest } from "../core/http/exchange.js";
import { asObject, type Json } from "../core/json/values.js";
import type { HttpRecording } from "../core/recording.js";
import { withMarks, withoutMarks, withSorted } from "../matching/as-written.js";
import type { Identity } from "../matching/identity.js";
import { hashKey } from "../matching/key-hash.js";
import type { Rules } from "../matching/rules.js";
import { fileMemo } from "../store/catalog/file-memo.js";
import { fileName, stemOf } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import { key1 } from "./key/index.js";
import { KEY_1_MARK } from "./key/secrets.js";

interface Keyed {
  request: RecordedRequest;
  identity: Identity;
}

/** What key 1 overlooked, although a file of format 1 holds it: the order of properties, and the places of integers. */
function overlooked({ request, identity }: Keyed, { unordered = [] }: Rules): string {
  const counted = new Set([identity.scope.integers].flat());
  const marked = withMarks({ ...request, propertyOrders: undefined }).body;
  const places = request.exactIntegers && marked ? [...withoutMarks(marked).integers] : [];
  const integers = places.flatMap(([path, { digits }]) => (counted.has(digits) ? [[path, digits]] : []));
  return hashKey(Object.fromEntries(integers), withSorted(identity.keyed ?? null, unordered), true);
}

function isOtherRange({ response }: HttpRecording, range: string | undefined): boolean {
  if (response.status !== 206) return false;
  const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(range ?? "") ?? [];
  const length = Buffer.byteLength(response.body.join(""), response.encoding ?? "utf8");
  return range === undefined || length > Number(last) - Number(first) + 1;
}

/** Had the file been made with today's model, which key 1 hides, its reply would hide that name too. */
function isOtherModel(
  { summary }: HttpRecording,
  keyed: Json | undefined,
  model: string | undefined,
): boolean {
  return (
    asObject(keyed)?.model === KEY_1_MARK &&
    model !== KEY_1_MARK &&
    Boolean(model && summary.model?.includes(model))
  );
}

/** What an old file shows of its request beyond its key. */
interface Shown {
  /** Absent when the request was edited or redacted since, and so no longer shows what was asked. */
  overlooked?: string;
  /** Kept only when its range or its model may refute it. */
  recording?: HttpRecording;
}

async function study(session: SessionStore, file: string, rules: Rules): Promise<Shown> {
  const stored = session.read(file);
  if (stored?.kind !== "http") return {};
  const { request } = stored;
  const identity = await key1(request, rules, { historyDigest: stored.conversation?.held, stored });
  const mayRefute = stored.response.status === 206 || asObject(request.body)?.model === KEY_1_MARK;
  return {
    overlooked: identity.stem === stemOf(file) ? overlooked({ request, identity }, rules) : undefined,
    recording: mayRefute ? stored : undefined,
  };
}

const MAX_STUDIED = 10_000;

/** Gives the function that finds a request's refuted takes. Its `model` and `range` are the app's, before any redaction. */
export function refuterOf(session: SessionStore, rules: Rules) {
  const shownBy = fileMemo((_, file) => study(session, file, rules), { maxSize: MAX_STUDIED });
  return async (asked: Keyed, model: string | undefined, range: string | undefined): Promise<Set<number>> => {
    const { stem, keyed } = asked.identity;
    const own = overlooked(asked, rules);
    const refuted = new Set<number>();
    for (let take = 1; ; take++) {
      const shown = await shownBy(session, fileName(stem, take));
      if (!shown) return refuted;
      const { recording } = shown;
      const isOther = recording && (isOtherRange(recording, range) || isOtherModel(recording, keyed, model));
      if (isOther || (shown.overlooked ?? own) !== own) refuted.add(take);
    }
  };
}
