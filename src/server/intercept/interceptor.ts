// The proxy that HTTPS_PROXY names. It has a port of its own, on loopback, and a password, so it is never an open proxy.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import type { Interception } from "../../config/intercept-environment.js";
import type { Settings } from "../../config/settings.js";
import { destinationOf, upstreamUrls } from "../../config/upstreams.js";
import { messageOf, RespoolError } from "../../core/errors.js";
import { bareHost, isIntercepted, isThisMachine, portOf, urlOfAuthority } from "../../core/http/hosts.js";
import { type Caller, callerOf, QUIET_HEADER } from "../../core/http/interception.js";
import { printable } from "../../core/printable.js";
import type { Environment } from "../../core/provider.js";
import { dialectOf } from "../../dialects/index.js";
import { isMcpRequest } from "../../dialects/mcp/http.js";
import { withoutSignature } from "../../redaction/key-shapes.js";
import { type Address, headerOf } from "../address.js";
import { type ProxyParts, routeOf, serveApi } from "../api-route.js";
import { sameToken } from "../guard.js";
import { patientServer } from "../guarded-server.js";
import { HttpClient } from "../http-client.js";
import { ProxyListener } from "../listener.js";
import { join, refuseUpgrade, tunnel } from "../sockets/tunnel.js";
import type { Authority } from "./authority.js";
import { type Errand, Gate, placeOf } from "./gate.js";
import { passRequest } from "./pass-through.js";

export interface Interceptor {
  interception: Interception;
  /** Hangs up on every client. */
  close(): Promise<void>;
}

const TLS_HANDSHAKE = 0x16;
/** Python 3.11 leaves out the brackets. */
const BARE_IPV6 = /^([^[]*:.*)(?=:\d+$)/;

const badTarget = (): RespoolError =>
  new RespoolError("bad_path", "This port is a proxy. Ask it for a whole http(s) URL, or CONNECT host:port.");

/** `ownUrl` is that of the proxy's main port. */
export async function startInterceptor(
  parts: ProxyParts,
  settings: Settings,
  ownUrl: URL,
  env: Environment,
): Promise<Interceptor> {
  const { engine, upstreams } = parts;
  // Refusing needs no certificate, and the code that makes one is slow to load.
  const authority = settings.intercept?.length
    ? await (await import("./authority.js")).createAuthority()
    : undefined;
  const password = randomBytes(16).toString("hex");
  /** The connections that a `CONNECT` opened, and that are read here. */
  const opened = new WeakMap<Duplex, Errand>();
  const warned = new Set<string>();
  const gate = new Gate(engine, settings, env, warnOnce);

  const isOwn = (url: URL): boolean =>
    url.host === ownUrl.host || (isThisMachine(url.hostname) && url.port === ownUrl.port);
  const reads = (url: URL): boolean => isIntercepted(settings, url) && !isOwn(url);

  function admit(request: IncomingMessage): Caller {
    const given = headerOf(request, "proxy-authorization")?.replace(/^basic +/i, "") ?? "";
    const [user = "", secret = ""] = Buffer.from(given, "base64").toString().split(":");
    if (sameToken(secret, password)) return callerOf(user);
    const message = "This proxy needs its password. Use HTTPS_PROXY as respool set it.";
    throw new RespoolError("refused", message, 407);
  }

  function errandOf(request: IncomingMessage): Errand {
    const target = request.url ?? "";
    const connection = opened.get(listener.connectionOf(request));
    const caller = connection?.caller ?? admit(request);
    // Inside a tunnel only the path counts, so that no request can leave the host that was listed.
    const text = connection ? target.startsWith("/") && connection.url.origin + target : target;
    if (!text || !/^https?:\/\//i.test(text) || !URL.canParse(text)) throw badTarget();
    return { url: new URL(text), caller };
  }

  function addressOf(request: IncomingMessage, { url, caller }: Errand): Address {
    const destination = destinationOf(url, settings) ?? {
      upstream: url.origin,
      target: withoutSignature(url.pathname + url.search),
    };
    return { ...placeOf(request, caller), ...destination, url };
  }

  function checkMayPass(request: IncomingMessage, errand: Errand): void {
    if (!isOwn(errand.url)) gate.check(request, errand);
  }

  async function onRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const client = new HttpClient(response);
    let address: Address | undefined;
    try {
      const errand = errandOf(request);
      if (!reads(errand.url)) {
        checkMayPass(request, errand);
        return await passRequest(upstreams, errand.url, request, response, isOwn(errand.url));
      }
      if (isMcpRequest(request.method, request.headers)) warnOfMcp(errand.url);
      address = addressOf(request, errand);
      await serveApi(parts, request, address, client);
    } catch (error) {
      client.fail(error, address && dialectOf(routeOf(request, address)));
    }
  }

  async function onWebSocket(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const errand = errandOf(request);
    const upgrade = { request, socket, head, address: addressOf(request, errand) };
    if (reads(errand.url)) return (await import("../sockets/upgrade-route.js")).serveUpgrade(parts, upgrade);
    checkMayPass(request, errand);
    await tunnel(upstreams, upgrade);
  }

  function warnOnce(text: string): void {
    if (!warned.has(text)) engine.log(printable(text));
    warned.add(text);
  }

  const warnOfDistrust = ({ host }: URL): void =>
    warnOnce(
      `A client gave up its TLS handshake for ${host}. If its calls fail, have it trust the file that SSL_CERT_FILE names.`,
    );

  const warnOfMcp = ({ host }: URL): void =>
    warnOnce(
      `${host} is an MCP server, whose sessions intercept cannot replay. Add mcp: { NAME: "<its URL>" } to the config, and point the client at $RESPOOL_URL/mcp/NAME.`,
    );

  /** Stands in for the host, with TLS if the client begins with that. */
  async function readTunnel(socket: Duplex, { url, caller }: Errand, authority: Authority): Promise<void> {
    const secureContext = await authority.contextFor(bareHost(url));
    if (socket.readableLength === 0) await once(socket, "readable");
    const first: Buffer | null = socket.read();
    if (!first) return void socket.destroy();
    socket.unshift(first);
    if (first[0] !== TLS_HANDSHAKE) {
      opened.set(socket, { url: new URL(`http://${url.hostname}:${portOf(url)}`), caller });
      return listener.take(socket);
    }
    const { TLSSocket } = await import("node:tls");
    // Only a client that offers nothing else gets HTTP/2.
    const secure = new TLSSocket(socket, {
      isServer: true,
      secureContext,
      ALPNProtocols: ["http/1.1", "h2"],
    });
    opened.set(secure, { url, caller });
    // Or a client that gave up would leave it open.
    secure.allowHalfOpen = false;
    const warn = (): void => warnOfDistrust(url);
    secure.on("error", () => secure.destroy()).once("close", warn);
    secure.once("secure", () => listener.take(secure.off("close", warn)));
  }

  async function onConnect(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const caller = admit(request);
    const url = urlOfAuthority("https", (request.url ?? "").replace(BARE_IPV6, "[$1]"));
    if (!url) throw badTarget();
    const accept = (): void => {
      if (!request.headers[QUIET_HEADER]) socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    };
    if (head.length > 0) socket.unshift(head);
    if (authority && reads(url)) {
      accept();
      return readTunnel(socket, { url, caller }, authority);
    }
    checkMayPass(request, { url, caller });
    const server = await upstreams.connect(url);
    accept();
    join(socket, server);
  }

  const listener = new ProxyListener(patientServer(onRequest), onWebSocket);
  listener.server.on("connect", (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    socket.on("error", () => socket.destroy());
    onConnect(request, socket, head).catch((error: unknown) =>
      // Most clients show only the status line of a refused `CONNECT`.
      refuseUpgrade(socket, error, messageOf(error).replace(/[^ -~]/g, " ")),
    );
  });
  const trust = authority && (await import("./trust.js")).writeTrust(authority.certificate, env);
  await once(listener.server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  const { port } = listener.server.address() as AddressInfo;
  const { intercept, passThrough } = settings;
  const localUpstreams = upstreamUrls(settings).filter((url) => isThisMachine(url.hostname) && !isOwn(url));
  return {
    interception: {
      url: `http://respool:${password}@127.0.0.1:${port}`,
      intercept,
      passThrough,
      guardedPorts: [...new Set(localUpstreams.map(portOf))],
      trust: trust?.variables ?? {},
    },
    close() {
      trust?.remove();
      return listener.close();
    },
  };
}
