import type { IncomingMessage } from "node:http";
import type { Destination } from "../config/upstreams.js";
import { credentialsIn, isLikelyCredentialName } from "../core/credentials.js";
import type { Route } from "../core/dialect.js";
import { RespoolError } from "../core/errors.js";
import { isOrigin, isRestCall } from "../core/http/exchange.js";
import { asText } from "../core/http/framing.js";
import { decidingHeaders, decodeRequest, tooLarge } from "../core/http/request.js";
import { appends } from "../core/modes.js";
import { dialectOf, providerNamed } from "../dialects/index.js";
import { placeByShape } from "../dialects/shapes.js";
import { unmarked } from "../redaction/secret-values.js";
import { serveRequest } from "../replay/repeated-requests.js";
import type { Client, Incoming } from "../runs/call.js";
import type { Engine } from "../runs/engine.js";
import type { Run } from "../runs/run.js";
import { type Address, headerOf, pathOf, runAt } from "./address.js";
import { framedClient } from "./framed-client.js";
import { type Body, fingerprintOf, readAnyBody, readBody } from "./read-body.js";
import { selfLoop, type Upstreams } from "./upstreams.js";

export interface ProxyParts {
  engine: Engine;
  upstreams: Upstreams;
}

/** Refuses what must not be looked up or forwarded at all. */
export function checkTarget(
  request: IncomingMessage,
  { upstream, target, url }: Address,
  upstreams: Upstreams,
): void {
  if (headerOf(request, "via")?.includes(upstreams.via)) throw selfLoop();
  if (!url) upstreams.addresses.checkName(upstream);
  if (/^[^?]*[/\\](\.|%2e){1,2}([/\\?]|$)/i.test(target)) {
    throw new RespoolError(
      "bad_path",
      "The path holds a dot segment, which could leave the upstream's prefix. Remove it.",
    );
  }
}

/** A client that streams its request waits for answers on the way, while respool would wait for the request's end. */
function checkHasEnd(request: IncomingMessage, upstream: string | undefined): void {
  const type = headerOf(request, "content-type");
  if (!type || !providerNamed(upstream)?.dialects?.some(({ framing }) => framing?.wireType === type)) return;
  throw new RespoolError(
    "bad_body",
    "respool cannot record a stream that goes in both directions. To send it live, give its client an endpoint of its own.",
  );
}

/** At an origin, a parameter such as `item_key` holds an id, which replies must keep. */
export function credentialsOf(request: IncomingMessage, target: string, upstream?: string): string[] {
  const inHeaders = credentialsIn(Object.entries(request.headers));
  const query = target.indexOf("?");
  if (query === -1) return inHeaders;
  const parameters = [...new URLSearchParams(target.slice(query))];
  return [
    ...inHeaders,
    ...credentialsIn(parameters.filter(([name]) => !isOrigin(upstream) || isLikelyCredentialName(name))),
  ];
}

/** Every HTTP route under `/v1`, known or not. */
export async function serveApi(
  { engine, upstreams }: ProxyParts,
  request: IncomingMessage,
  address: Address,
  client: Client,
): Promise<void> {
  const run = runAt(engine, address);
  let body: Body;
  try {
    checkTarget(request, address, upstreams);
    checkHasEnd(request, address.upstream);
    const read = appends(run.options.mode)
      ? readAnyBody(request)
      : readBody(request).then((chunks) => ({ chunks }));
    body = await run.work.trackLookup(read);
  } catch (error) {
    // Anything else is a client that left in mid-request.
    throw error instanceof RespoolError ? run.fail(error, `${request.method} request`) : error;
  }
  const { incoming, framing } = incomingOf(run, upstreams, request, address, body);
  return serveRequest(run, incoming, framing ? framedClient(client, framing) : client);
}

/** Wraps a request that has been read. `framing` is that of its replies, where they are binary. */
function incomingOf(
  run: Run,
  upstreams: Upstreams,
  request: IncomingMessage,
  address: Address,
  { chunks, encoding, unread }: Body,
) {
  const { upstream } = address;
  const method = request.method ?? "GET";
  const contentType = headerOf(request, "content-type");
  const bytes = (): Buffer => {
    if (chunks.length !== 1) chunks = [Buffer.concat(chunks)];
    return chunks[0] as Buffer;
  };
  const shaped = placeByShape(method, address, bytes);
  const { prefix, target } = shaped ?? address;
  const dialect = dialectOf(routeOf(request, { upstream, prefix, target }));
  const isRest = isRestCall({ upstream, prefix });
  const decodeAt = (place: Destination) => {
    if (unread) throw tooLarge();
    return decodeRequest({ ...place, method, contentType, bytes: bytes() });
  };
  const fingerprint = (): string => {
    const deciding = JSON.stringify(decidingHeaders(request.headers, dialect));
    return `${fingerprintOf(chunks)} ${method} ${upstream ?? ""}${prefix ?? ""} ${target} ${contentType}\n${deciding}`;
  };
  const incoming: Incoming = {
    decode: () => decodeAt({ upstream, prefix, target }),
    atOtherPlaces() {
      if (shaped) return [decodeAt(address)];
      const url = upstreams.addresses.interceptedUrl(address, request.headers);
      if (!url) return [];
      const atOrigin = { upstream: url.origin, target: url.pathname + url.search };
      return [placeByShape(method, atOrigin, bytes) ?? [], atOrigin].flat().map(decodeAt);
    },
    // At an intercepted host more of a request counts, and redacting may learn from it, so none may be skipped.
    fingerprint: isOrigin(upstream) ? undefined : fingerprint,
    headers: request.headers,
    size: chunks.reduce((sum, { length }) => sum + length, 0),
    target,
    credentials: credentialsOf(request, target, isRest ? upstream : undefined),
    host: () => upstreams.addresses.hostOf(address, request.headers),
    server: isOrigin(upstream) ? upstreams.addresses.serverAt(upstream) : undefined,
    tag: address.tag,
    async forward(signal, replacement) {
      const reply = await upstreams.send({
        url: upstreams.urlOf(address, request.headers),
        method,
        headers: request.headers,
        body: replacement ? Buffer.from(JSON.stringify(replacement)) : bytes(),
        unread,
        encoding,
        signal,
        destination: address,
      });
      // A redirect may hand out a token.
      const [, query] = `${reply.headers.location}`.split("?");
      const handedOut = [...new URLSearchParams(query)].filter(
        ([name, value]) => isLikelyCredentialName(name) || !target.includes(value),
      );
      run.scrubber.secrets.issue(credentialsIn(handedOut).map(unmarked));
      return asText(reply, dialect);
    },
  };
  return { incoming, framing: dialect.framing };
}

export function routeOf({ method = "GET" }: IncomingMessage, { upstream, prefix, target }: Address): Route {
  return { method, upstream, prefix, path: pathOf(target) };
}
