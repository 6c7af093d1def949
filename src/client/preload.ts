// Runs first in each Node process that is offline or under `intercept`, since Node's HTTP clients ignore HTTPS_PROXY.
// It works on sockets, so that a client with an agent or a dispatcher of its own is led to the proxy too.

import { channel, subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";
import type { Agent, ClientRequest } from "node:http";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { Duplex } from "node:stream";
import tls from "node:tls";
import { portOf, urlOfAuthority } from "../core/http/hosts.js";
import {
  CONNECT_CHANNEL,
  INTERCEPTOR_VARIABLE,
  isGuardedHere,
  isInterceptedHere,
  isOwnAddress,
  POSTS_HEADER,
  proxyAuthorization,
  QUIET_HEADER,
  TELEMETRY_HEADER,
  TRACES_PATH,
} from "../core/http/interception.js";
import { http } from "../core/http/node-http.js";
import { asObject, asString, parseJson } from "../core/json/values.js";

type Options = tls.ConnectionOptions & { respoolDirect?: true };
type Connect = (this: unknown, ...args: unknown[]) => net.Socket;

// A test may put another object in its place.
const { env } = process;
const connectPlain = net.connect;
const connectSecure = tls.connect;

/** The host to which an HTTP client is about to connect. Other protocols, such as a database's, are left alone. */
let announced: string | undefined;

function announce(host: string | undefined): void {
  announced = host?.replace(/^\[|\]$/g, "");
  queueMicrotask(() => {
    announced = undefined;
  });
}

function urlOf(scheme: "http" | "https", host = "localhost", port: unknown = 443): URL | undefined {
  return urlOfAuthority(scheme, `${net.isIPv6(host) ? `[${host}]` : host}:${port}`);
}

/** Where a new connection leads, if it is to go through the proxy. */
function divertedUrl(scheme: "http" | "https", options: Options | undefined): URL | undefined {
  if (!env[INTERCEPTOR_VARIABLE] || typeof options !== "object") return undefined;
  const { host, port, path, socket, respoolDirect } = options;
  // `ws` announces nothing, and nor does `node:http2` without TLS, but the port tells.
  const isHttp = (host && host === announced) || Number(port) === (scheme === "https" ? 443 : 80);
  announced = undefined;
  const url = isHttp && !path && !socket && !respoolDirect ? urlOf(scheme, host, port) : undefined;
  if (!url || isOwnAddress(url, env)) return undefined;
  return isGuardedHere(url, env) || isInterceptedHere(url, env) ? url : undefined;
}

/** The posts that are about to be sent. Their paths tell a model call from another when the host does not. */
let posts: { url: URL; path: string; excusesConnection: boolean }[] = [];

function notePost(method: string, url: URL | undefined, target: string, excusesConnection = false): void {
  if (method !== "POST" || !url) return;
  const path = target.replace(/\?.*/s, "").replace(/[^!-~]/g, "");
  if (posts.push({ url, path, excusesConnection }) > 1) return;
  setImmediate(() => {
    posts = [];
  });
}

/** Each request for traces excuses one connection, so a model call beside it still fails the run. */
function isForTraces({ host }: URL): boolean {
  const post = posts.find(({ url, excusesConnection }) => excusesConnection && url.host === host);
  if (post) post.excusesConnection = false;
  return post !== undefined;
}

/** This keeps the header well below the size that the proxy takes. */
const MAX_POSTS_LENGTH = 4000;

function postsTo({ hostname }: URL): string {
  const paths = new Set(posts.flatMap((post) => (post.url.hostname === hostname ? post.path : [])));
  return [...paths].join(" ").slice(0, MAX_POSTS_LENGTH);
}

/** Writes `headers` and those that name the current run, as they stand in a request. */
function headerLines(headers: string[][]): string {
  channel(CONNECT_CHANNEL).publish(headers);
  return headers.map(([name, value]) => `${name}: ${value}\r\n`).join("");
}

function openTunnel(url: URL): net.Socket {
  const proxy = new URL(env[INTERCEPTOR_VARIABLE] ?? "");
  const lines = headerLines([
    ["host", url.host],
    ["proxy-authorization", proxyAuthorization(proxy)],
    [QUIET_HEADER, "1"],
    [POSTS_HEADER, postsTo(url)],
    ...(isForTraces(url) ? [[TELEMETRY_HEADER, "1"]] : []),
  ]);
  const socket = connectPlain({ host: proxy.hostname, port: Number(proxy.port), noDelay: true });
  socket.write(`CONNECT ${url.hostname}:${portOf(url)} HTTP/1.1\r\n${lines}\r\n`);
  return socket;
}

function leadsToInterceptor(options: Options | undefined): boolean {
  const proxy = env[INTERCEPTOR_VARIABLE];
  return Boolean(proxy?.endsWith(`@${options?.host}:${options?.port}`)) && !options?.respoolDirect;
}

/** A client that reads HTTPS_PROXY comes to the proxy by itself, and its first request must name the run too. */
function nameRunOn(socket: net.Socket): net.Socket {
  const lines = headerLines([]);
  if (!lines) return socket;
  const write = socket.write as (...args: unknown[]) => boolean;
  socket.write = (chunk: unknown, ...rest: unknown[]): boolean => {
    socket.write = write;
    const lacksRun = typeof chunk === "string" && !chunk.includes("\r\nx-respool-");
    return write.call(socket, lacksRun ? chunk.replace("\r\n", () => `\r\n${lines}`) : chunk, ...rest);
  };
  return socket;
}

function refusalIn(reply: Buffer): Error {
  const [head, body = ""] = reply.toString().split("\r\n\r\n");
  return new Error(asString(asObject(asObject(parseJson(body))?.error)?.message) ?? head);
}

/** Keeps TLS from taking the socket over before the `CONNECT` is sent, and turns a refusal into an error. */
function streamOver(tunnel: net.Socket): Duplex {
  const stream = new Duplex({
    read: () => tunnel.resume(),
    write: (chunk, _encoding, done) => tunnel.write(chunk, done),
    final: (done) => tunnel.end(done),
    destroy(error, done) {
      tunnel.destroy();
      done(error);
    },
  });
  tunnel.on("data", (chunk: Buffer) => {
    const isRefusal = tunnel.bytesRead === chunk.length && chunk.toString("latin1", 0, 5) === "HTTP/";
    if (isRefusal) stream.destroy(refusalIn(chunk));
    else if (!stream.push(chunk)) tunnel.pause();
  });
  tunnel.on("end", () => stream.push(null)).on("error", (error) => stream.destroy(error));
  return stream;
}

/** Node reads NODE_EXTRA_CA_CERTS only as a process starts, which is too early for a worker thread, and `ca` overrides it. */
function trustFor(url: URL | undefined): Options {
  if (!url || !isInterceptedHere(url, env) || !env.NODE_EXTRA_CA_CERTS) return {};
  const [authority] = readFileSync(env.NODE_EXTRA_CA_CERTS, "utf8").split(/(?<=-END CERTIFICATE-----)/, 1);
  return { ca: authority, secureContext: undefined };
}

function divertPlain(connect: Connect): Connect {
  return function (...args) {
    const [options, onConnect] = args as [Options, (() => void)?];
    if (leadsToInterceptor(options)) return nameRunOn(connect.apply(this, args));
    const url = divertedUrl("http", options);
    if (!url) return connect.apply(this, args);
    const socket = openTunnel(url);
    return onConnect ? socket.once("connect", onConnect) : socket;
  };
}

/** `node:http2` gives the port and the host before the options, and it speaks HTTP whatever the port is. */
function withHttp2Options(args: unknown[]): unknown[] {
  const [port, host, options] = args as [number, string, Options?];
  if (`${options?.ALPNProtocols}`.split(",")[0] !== "h2") return args;
  announce(host);
  return [{ port, host, ...options }, ...args.slice(3)];
}

function divertSecure(connect: Connect): Connect {
  return function (...args) {
    const [options, onConnect] = withHttp2Options(args) as [Options, (() => void)?];
    const url = divertedUrl("https", options);
    if (!url) return connect.apply(this, args);
    const tunnel = openTunnel(url);
    const socket = connectSecure({ ...options, ...trustFor(url), socket: streamOver(tunnel) }, onConnect);
    if (options.timeout) socket.setTimeout(options.timeout);
    // An idle connection in a pool must not keep the process alive.
    socket.ref = () => tunnel.ref() && socket;
    socket.unref = () => tunnel.unref() && socket;
    return socket;
  };
}

/** Under NODE_USE_ENV_PROXY an agent words its requests for a proxy, which a tunnel would hand to the host as they are. */
function asksProxyItself(agent: unknown): boolean {
  const { proxyEnv } = (agent as { options?: { proxyEnv?: NodeJS.ProcessEnv } } | undefined)?.options ?? {};
  return Boolean((proxyEnv?.http_proxy || proxyEnv?.HTTP_PROXY)?.startsWith("http://respool"));
}

function announceConnections(agents: typeof Agent, wrap = (connect: Connect) => connect): void {
  const prototype = agents.prototype as unknown as { createConnection: Connect };
  const original = prototype.createConnection;
  const connect = wrap(original);
  prototype.createConnection = function (...args) {
    if (asksProxyItself(this)) return original.apply(this, args);
    announce((args[0] as Options | undefined)?.host);
    return connect.apply(this, args);
  };
}

/** Node's own client tells the path to its agent, and not to the connection. */
function notePostsOfAgents(): void {
  type AddRequest = (request: ClientRequest, ...rest: unknown[]) => void;
  const prototype = http.Agent.prototype as unknown as { addRequest: AddRequest };
  const original = prototype.addRequest;
  prototype.addRequest = function (request, ...rest) {
    notePost(request.method, urlOf("https", request.host), request.path);
    original.call(this, request, ...rest);
  };
}

const mark = Symbol.for("respool.preload");
if (!Reflect.has(net, mark)) {
  // Every copy of undici reports here, and so does `fetch`.
  subscribe("undici:client:beforeConnect", (message) =>
    announce((message as { connectParams: { hostname: string } }).connectParams.hostname),
  );
  subscribe("undici:request:create", (message) => {
    const { request } = message as { request: { method: string; origin: unknown; path: string } };
    const origin = `${request.origin}`;
    const url = URL.canParse(origin) ? new URL(origin) : undefined;
    notePost(request.method, url, request.path, request.path.endsWith(TRACES_PATH));
  });
  notePostsOfAgents();
  announceConnections(http.Agent, divertPlain);
  announceConnections(process.getBuiltinModule("node:https").Agent);
  Object.assign(net, { connect: divertPlain(net.connect as Connect), [mark]: true });
  Object.assign(tls, { connect: divertSecure(tls.connect as Connect) });
  syncBuiltinESMExports();
}
