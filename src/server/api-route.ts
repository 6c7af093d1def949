import type { IncomingMessage } from "node:http";
import { RespoolError } from "../core/errors.js";
import { credentialsIn, decodeRequest } from "../core/request.js";
import type { Engine } from "../pipeline/engine.js";
import { serveExchange } from "../pipeline/pipeline.js";
import type { Client, Incoming } from "../pipeline/transport.js";
import { type Address, headerOf, runAt } from "./address.js";
import { fingerprintOf } from "./fingerprint.js";
import { readBody } from "./read-body.js";
import { selfLoop, type Upstreams } from "./upstreams.js";

export interface ProxyParts {
  engine: Engine;
  upstreams: Upstreams;
}

/** Refuses what must not be looked up or forwarded at all. */
export function checkTarget(
  request: IncomingMessage,
  { upstream, target }: Address,
  upstreams: Upstreams,
): void {
  if (headerOf(request, "via")?.includes(upstreams.via)) throw selfLoop();
  upstreams.baseOf(upstream);
  if (/^[^?]*[/\\](\.|%2e){1,2}([/\\?]|$)/i.test(target)) {
    throw new RespoolError(
      "bad_path",
      "The path holds a dot segment, which could leave the upstream's prefix. Remove it.",
    );
  }
}

export function credentialsOf(request: IncomingMessage, target: string): string[] {
  const inHeaders = credentialsIn(Object.entries(request.headers));
  const query = target.indexOf("?");
  return query === -1
    ? inHeaders
    : [...inHeaders, ...credentialsIn(new URLSearchParams(target.slice(query)))];
}

/** Every HTTP route under `/v1`, known or not. */
export async function serveApi(
  { engine, upstreams }: ProxyParts,
  request: IncomingMessage,
  address: Address,
  client: Client,
): Promise<void> {
  const { upstream, target } = address;
  const run = runAt(engine, address);
  const method = request.method ?? "GET";
  let chunks: Buffer[];
  try {
    checkTarget(request, address, upstreams);
    chunks = await readBody(request);
  } catch (error) {
    // Anything else is a client that left in mid-request.
    throw error instanceof RespoolError ? run.fail(error, `${method} request`) : error;
  }
  const contentType = headerOf(request, "content-type");
  let joined: Buffer | undefined;
  const bytes = (): Buffer => (joined ??= Buffer.concat(chunks.splice(0)));
  const incoming: Incoming = {
    decode: () => decodeRequest({ upstream, method, target, contentType, bytes: bytes() }),
    fingerprint: `${fingerprintOf(chunks)} ${method} ${upstream ?? ""} ${target} ${contentType}`,
    credentials: credentialsOf(request, target),
    tag: address.tag,
    forward: (signal, replacement) =>
      upstreams.send({
        url: upstreams.urlOf(upstream, target),
        method,
        headers: request.headers,
        body: replacement ? Buffer.from(JSON.stringify(replacement)) : bytes(),
        signal,
      }),
  };
  await serveExchange(run, incoming, client);
}
