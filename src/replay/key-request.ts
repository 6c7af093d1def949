import type { RecordedRequest } from "../core/http/exchange.js";
import { decidingHeaders } from "../core/http/request.js";
import { dialectOf, formerDialectOf } from "../dialects/index.js";
import type { ListedDialect } from "../dialects/server-state.js";
import { type Identity, identifyRequest } from "../matching/identity.js";
import type { Incoming, Variant } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { setUpOf } from "./circumstances.js";

export interface KeyedRequest extends Variant {
  /** As it is written: sanitized and redacted. */
  readonly request: RecordedRequest;
  readonly dialect: ListedDialect;
}

export function withDecidingHeaders(
  sent: RecordedRequest,
  incoming: Incoming,
  dialect?: ListedDialect,
): RecordedRequest {
  const { upstream, method, path, query } = sent;
  const ofRoute = dialect ?? dialectOf(sent);
  const headers = decidingHeaders(incoming.headers, ofRoute);
  // A file has its fields in this order.
  return Object.assign({ upstream, method, path, query, headers }, ofRoute.text.opened?.(sent) ?? sent);
}

/**
 * Redacts a request and works out its key, from the request and from what the run has seen so far. With `former`, that
 * dialect does so in the place of the route's own.
 */
export async function keyRequest(
  run: Run,
  incoming: Incoming,
  sent: RecordedRequest,
  former?: ListedDialect,
  secrets = run.scrubber.secrets,
): Promise<KeyedRequest> {
  const real = withDecidingHeaders(sent, incoming, former);
  const request = await run.scrubber.request(real, secrets, former);
  const dialect = former ?? dialectOf(request);
  const historyDigest = run.stateOf(dialect)?.historyDigest?.(request);
  const objectsNamed = run.objects.namedBy(request, dialect);
  const identify = (redacted: RecordedRequest): Promise<Identity> =>
    identifyRequest(redacted, dialect, run.rules, {
      historyDigest,
      objectsNamed,
      announced: run.announced,
      lacksSecrets: run.scrubber.placeholders.isEmpty,
    });
  return {
    incoming,
    real,
    request,
    dialect,
    identity: await identify(request),
    identityWith: async (others) => identify(await run.scrubber.request(real, others, former)),
    async formerly() {
      const released = formerDialectOf(request);
      const keyed = released ? [await keyAsFormerly(run, incoming, sent, released)] : [];
      for (const elsewhere of await Promise.all(incoming.atOtherPlaces?.() ?? []))
        keyed.push(await keyAsFormerly(run, incoming, { ...elsewhere, body: sent.body }));
      return keyed;
    },
  };
}

/**
 * Another dialect takes other values for secrets. The run learns them only from a key that has recordings, or else a
 * run that records would hide values that its replay does not, and their later keys would differ.
 */
async function keyAsFormerly(
  run: Run,
  incoming: Incoming,
  sent: RecordedRequest,
  former?: ListedDialect,
): Promise<KeyedRequest> {
  const tried = await keyRequest(run, incoming, sent, former, run.scrubber.secrets.forTrial());
  return run.session.holds(tried.identity.stem) ? keyRequest(run, incoming, sent, former) : tried;
}

/**
 * Stands for all that `keyRequest` draws on, for a request that is not stateful: two such requests with one basis have
 * one key, and the same circumstances. There is none when a user's callback has a say, since it may answer differently each time.
 */
export function keyBasis(run: Run, incoming: Incoming): string | undefined {
  const { key, sanitize, version } = run.rules;
  if (key || sanitize || typeof version === "function" || !run.scrubber.sanitized.isEmpty) return undefined;
  const bytes = incoming.fingerprint?.();
  if (!bytes) return undefined;
  const setUp = JSON.stringify(setUpOf(run, incoming));
  return `${run.scrubber.secrets.generation} ${run.objects.generation} ${setUp} ${bytes}`;
}
