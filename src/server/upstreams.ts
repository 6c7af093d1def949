import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Dispatcher } from "undici";
import { type KeySwap, variableOfPlaceholder } from "../config/app-environment.js";
import type { Settings } from "../config/settings.js";
import { type Destination, shownUrl, type UpstreamSettings } from "../config/upstreams.js";
import { keysAmong } from "../core/credentials.js";
import { MissingKey, messageOf, RespoolError } from "../core/errors.js";
import { decompress } from "../core/http/decompress.js";
import type { LiveReply, ReplyHeaders } from "../core/http/exchange.js";
import { type HostLists, isLoopback } from "../core/http/hosts.js";
import { HTTP2_HEADER } from "../core/http/interception.js";
import { MADE_UP, type OutgoingCall } from "../core/provider.js";
import { providerNamed } from "../dialects/index.js";
import { Egress } from "./egress.js";
import { keysIn, UpstreamAddresses } from "./upstream-addresses.js";

/** These describe one connection or one encoding of the body, and the next hop has its own. */
const NOT_PASSED_ON =
  /^(connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|host|content-length|(content|accept)-encoding|proxy-.*|x-respool-.*|access-control-.*|origin)$/;

function passedOn(headers: IncomingHttpHeaders): ReplyHeaders {
  const kept: ReplyHeaders = {};
  // RFC 9110, 7.6.1: Connection names further headers of its own.
  const ofConnection = String(headers.connection)
    .toLowerCase()
    .split(/\s*,\s*/);
  for (const [name, value] of Object.entries(headers))
    if (value !== undefined && !NOT_PASSED_ON.test(name) && !ofConnection.includes(name)) kept[name] = value;
  return kept;
}

/** An intercepted call keeps its client's signature, and some of AWS's clients sign the encodings that they accept. */
const signedEncodings = ({ authorization = "", "accept-encoding": accepted }: IncomingHttpHeaders) =>
  /\bSignedHeaders=[^,]*\baccept-encoding\b/.test(authorization) ? accepted : undefined;

export interface UpstreamRequest {
  url: URL;
  method: string;
  headers: IncomingHttpHeaders;
  body?: Buffer;
  /** A request whose body is piped through in the place of `body`. */
  unread?: IncomingMessage;
  /** The `content-encoding` of a body that is still compressed. */
  encoding?: string;
  signal?: AbortSignal;
  /** It is given for a call to an API, whose provider may have to sign it. */
  destination?: Destination;
}

export function unreachable(url: URL, error: unknown): RespoolError {
  const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
  const remedy = /self.signed|unable to (verify|get)/i.test(`${cause}`)
    ? "To trust its authority, set NODE_EXTRA_CA_CERTS where respool starts"
    : "Check the upstream setting, the network and HTTPS_PROXY";
  return new RespoolError(
    "upstream_unreachable",
    `Cannot reach the upstream ${shownUrl(url)}: ${cause}. ${remedy}, or replay with RESPOOL_MODE=strict.`,
    502,
  );
}

export const selfLoop = (): RespoolError =>
  new RespoolError(
    "self_loop",
    "This proxy's upstream is the proxy itself. Point --upstream at the real API.",
    508,
  );

const madeUpPlace = (): RespoolError =>
  new RespoolError(
    "unknown_upstream",
    "Nothing was sent: this call names a project or a region that respool made up, because this machine seemed to have no credentials. Set the app's variables for them, or set placeholderKeys to false.",
  );

/** The way out to the real APIs. */
export class Upstreams {
  readonly addresses: UpstreamAddresses;
  /** Marks our requests, so that one that comes back is known. */
  readonly via = `1.1 respool-${randomUUID().slice(0, 8)}`;
  readonly #egress = new Egress();
  /** A copy, since a harness points this process's own variables at the proxy. */
  readonly #env = { ...process.env };
  /** The origins that have refused a placeholder. */
  readonly #needingKeys = new Set<string>();

  constructor(
    private readonly settings: UpstreamSettings & HostLists & Pick<Settings, "dotenvVariables">,
    private readonly keys: KeySwap[] = [],
  ) {
    this.addresses = new UpstreamAddresses(settings);
  }

  /** Where a live call goes. It throws for one that has no key, unless its server may need none. */
  urlOf(destination: Destination, headers: IncomingHttpHeaders = {}): URL {
    const url = this.addresses.urlOf(destination, headers);
    // No provider is on this machine or takes plain HTTP, but a local model or a mock is and does.
    const isLocal = url.protocol === "http:" || isLoopback(url.hostname);
    const missing = (!isLocal || this.#needingKeys.has(url.origin)) && this.#missingKey(url, headers);
    if (missing) throw missing;
    if (!isLocal && url.pathname.includes(MADE_UP)) throw madeUpPlace();
    return url;
  }

  #missingKey(url: URL, headers: IncomingHttpHeaders): MissingKey | undefined {
    const keys = keysIn(this.headersFor(headers), url.search);
    const [variable] = keys.flatMap((key) => variableOfPlaceholder(key) ?? []);
    // An SDK may send a placeholder from the environment beside the credential that the app gave it.
    const hasOwn = keysAmong(Object.entries(headers), "sure").some((key) => !variableOfPlaceholder(key));
    return variable && !hasOwn ? new MissingKey(variable) : undefined;
  }

  headersFor(headers: IncomingHttpHeaders): ReplyHeaders {
    const passed = passedOn(headers);
    for (const { placeholder, real } of this.keys) {
      for (const [name, value] of Object.entries(passed))
        if (value === placeholder || value === `Bearer ${placeholder}`)
          passed[name] = value.replace(placeholder, () => real);
    }
    return { ...passed, via: [headers.via, this.via].filter(Boolean).join(", ") };
  }

  dispatcher(url?: URL): Promise<Dispatcher> {
    return this.#egress.dispatcher(url);
  }

  connect(url: URL): Promise<Duplex> {
    return this.#egress.connect(url).catch((error: unknown) => {
      throw unreachable(url, error);
    });
  }

  /** The address and the headers with which a call leaves. */
  async #outgoing({
    url,
    method,
    headers,
    body,
    destination,
  }: UpstreamRequest): Promise<Pick<OutgoingCall, "url" | "headers">> {
    const encodings = (destination?.url && signedEncodings(headers)) ?? "identity";
    const plain = { url, headers: { ...this.headersFor(headers), "accept-encoding": encodings } };
    const prepareCall = !destination?.url && providerNamed(destination?.upstream)?.prepareCall;
    if (!destination || !prepareCall) return plain;
    const { received } = destination;
    return prepareCall({
      ...plain,
      isChosen: this.addresses.hasChosenBase(destination, headers),
      method,
      body,
      received: received === undefined ? undefined : { target: received, headers },
      env: { ...Object.fromEntries(this.settings.dotenvVariables ?? []), ...this.#env },
    });
  }

  /** Redirects are not followed: the credentials go to the configured host and to no other. */
  async send(request: UpstreamRequest): Promise<LiveReply> {
    const { method, body, unread, signal } = request;
    const { url, headers } = await this.#outgoing(request);
    // An intercepted call keeps its client's signature, which may cover a header that only HTTP/2 has.
    const needsHttp2 = Boolean(request.destination?.url && request.headers[HTTP2_HEADER]);
    const dispatcher = await this.#egress.dispatcher(url, needsHttp2);
    const reply = await dispatcher
      .request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: {
          ...headers,
          "content-encoding": request.encoding,
          "content-length": unread?.headers["content-length"],
        },
        body: body?.length ? body : unread,
        signal,
      })
      .catch((error: unknown) => {
        throw unreachable(url, error);
      });
    // An abort may come when nothing is reading.
    reply.body.on("error", () => {});
    const missing = reply.statusCode === 401 && this.#missingKey(url, request.headers);
    if (missing) {
      this.#needingKeys.add(url.origin);
      reply.body.destroy();
      throw missing;
    }
    const encoding = reply.headers["content-encoding"];
    const length = reply.headers["content-length"];
    const hasBody = method !== "HEAD" && reply.statusCode !== 204 && reply.statusCode !== 304;
    return {
      status: reply.statusCode,
      headers: {
        ...passedOn(reply.headers),
        ...(method === "HEAD" && !encoding && length && { "content-length": length }),
      },
      body: encoding && hasBody ? decompress(reply.body, String(encoding)) : reply.body,
    };
  }

  async close(): Promise<void> {
    await this.#egress.close();
  }
}
