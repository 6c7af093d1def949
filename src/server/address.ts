import type { IncomingMessage } from "node:http";
import { DIVERTED_HEADER } from "../config/divert-fetch.js";
import { type Destination, destinationAt, isHostOf, type UpstreamSettings } from "../config/upstreams.js";
import { RespoolError } from "../core/errors.js";
import { EVALUATION_HEADER } from "../core/evaluation-header.js";
import { providerNamed } from "../dialects/index.js";
import type { Engine } from "../runs/engine.js";
import type { Run } from "../runs/run.js";

/** What a request's URL and headers say about where it belongs. */
export interface Address extends Destination {
  token?: string;
  session?: string;
  runId?: string;
  /** Tells apart the callers that share a run. */
  tag?: string;
  /** The header of the evaluation that made the request. */
  evaluation?: string;
  /** From `/v1` or `/_respool` on, with the query. */
  target: string;
}

// A tag may also come first, as when an app adds a session to a base URL that has one.
// A test's child has its run in `RESPOOL_URL`. A session or a run that it adds there takes that run's place.
const LAYOUT =
  /^(?:\/t\/([^/]+))?(?:\/r\/[^/]+(?=\/[sr]\/))?(?:\/c\/([^/]+))?(?:\/s\/([^/]+)|\/r\/([^/]+))?(?:\/c\/([^/]+))?(?:\/u\/([^/]+))?(\/.*)?$/s;

export const isApiTarget = (target: string): boolean => /^\/v1(?:[/?]|$)/.test(target);

export const mcpServerIn = (target: string): string | undefined =>
  /^\/mcp\/([^/?]+)\/?(?:\?|$)/.exec(target)?.[1];

export function headerOf(request: IncomingMessage, name: string): string | undefined {
  const value = request.headers[name];
  return typeof value === "string" && value ? value : undefined;
}

function decodeSession(text: string): string {
  try {
    // Node reads header bytes as Latin-1, and clients that do not escape a name send UTF-8.
    return decodeURIComponent(text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`));
  } catch {
    throw new RespoolError(
      "bad_session",
      "The session name is not validly URL-encoded. Pass it through encodeURIComponent.",
    );
  }
}

/** A built-in provider has paths of its own, and its SDK may send a call to another upstream. */
function providerDestination(
  upstream: string | undefined,
  target: string,
  { headers }: IncomingMessage,
  { providers }: UpstreamSettings,
): Destination | undefined {
  if (target.startsWith("/_respool")) return undefined;
  const named = providers.find(({ name }) => name === upstream);
  const ending = named?.urlEnding;
  const own = ending && target.startsWith(ending) ? target.slice(ending.length) || "/" : target;
  for (const { name, acceptsMisroutedRequests } of providers) {
    const provider = providerNamed(name);
    const mayStray = acceptsMisroutedRequests && upstream === provider?.misroutedAt;
    const stray = mayStray && provider?.misroutedTarget?.(own, headers);
    if (provider && stray) return destinationAt(provider, stray);
  }
  const provider = providerNamed(named?.name);
  return provider && destinationAt(provider, own);
}

/** The header can name only the provider's own host, so it leads no key to another. */
function divertedFrom(request: IncomingMessage, upstream: string | undefined): URL | undefined {
  const text = headerOf(request, DIVERTED_HEADER);
  const provider = providerNamed(upstream);
  if (!text?.startsWith("https:") || !provider?.fetchedAt?.test(text)) return undefined;
  const url = new URL(text);
  return isHostOf(provider, url) ? url : undefined;
}

export function placeInHeaders(request: IncomingMessage): Pick<Address, "session" | "runId"> {
  const session = headerOf(request, "x-respool-session");
  return {
    session: session && decodeSession(session),
    runId: headerOf(request, "x-respool-run"),
  };
}

/** The path is stronger than the headers, and a run's id stronger than a session's name. */
export function addressOf(request: IncomingMessage, settings: UpstreamSettings): Address {
  const [, token, firstTag, pathSession, pathRun, tag, upstream, target = "/"] =
    LAYOUT.exec(request.url ?? "") ?? [];
  const place = pathSession ? { session: decodeSession(pathSession) } : placeInHeaders(request);
  return {
    token: token ?? headerOf(request, "x-respool-token"),
    session: place.session,
    runId: pathRun ?? place.runId,
    tag: tag ?? firstTag ?? headerOf(request, "x-respool-tag"),
    evaluation: headerOf(request, EVALUATION_HEADER),
    upstream,
    target,
    url: divertedFrom(request, upstream),
    ...providerDestination(upstream, target, request, settings),
  };
}

export function runAt(engine: Engine, { runId, session, tag, evaluation }: Address): Run {
  if (evaluation) {
    const run = runId ? engine.runWithId(runId) : engine.runOfEvaluation(evaluation, session);
    run.evaluations.add(evaluation);
    return run;
  }
  if (runId) return engine.runWithId(runId);
  return session === undefined ? engine.runOfCaller(tag) : engine.runOf(session);
}

export function pathOf(target: string): string {
  const query = target.indexOf("?");
  return query === -1 ? target : target.slice(0, query);
}
