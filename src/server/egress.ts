import { once } from "node:events";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import type { Dispatcher } from "undici";
import { getOrInsert } from "../core/collections.js";
import { RespoolError } from "../core/errors.js";
import { bareHost, isListed, isLoopback, portOf } from "../core/http/hosts.js";
import { DIRECT, proxyAuthorization } from "../core/http/interception.js";
import type { Environment } from "../core/provider.js";

/** A model may think for longer than any idle limit. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

const setting = (variable: string, env: Environment): string =>
  (env[variable.toLowerCase()] || env[variable] || "").trim();

/** An entry of NO_PROXY covers the names below it too. */
const exemptHosts = (env: Environment): string[] =>
  setting("NO_PROXY", env)
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ""))
    .flatMap((entry) => [entry, `*.${entry}`]);

/** As curl reads it: the scheme may be left out. */
function proxyUrl(variable: string, env: Environment): string {
  const given = setting(variable, env);
  const url = !given || given.includes("://") ? given : `http://${given}`;
  if (!url || URL.canParse(url)) return url;
  // The value may hold a password.
  throw new RespoolError(
    "bad_config",
    `${variable} is not a URL. Set it like http://proxy.example:8080, or unset it.`,
  );
}

/** Connections to upstreams. They are made on first use, so that a replay never pays for undici. */
export class Egress {
  /** A copy, since a harness points this process's own variables at the proxy. */
  readonly #env = { ...process.env };
  readonly #dispatchers = new Map<string, Dispatcher>();

  /** A network's proxy would take a loopback address for its own. */
  async dispatcher(url?: URL, allowH2 = false): Promise<Dispatcher> {
    const { Agent, EnvHttpProxyAgent } = await import("undici");
    const isDirect = !url || isLoopback(url.hostname);
    const options = { ...NO_TIMEOUTS, connect: DIRECT, allowH2 };
    const create = (): Dispatcher =>
      isDirect
        ? new Agent(options)
        : new EnvHttpProxyAgent({
            ...options,
            proxyTls: DIRECT,
            noProxy: setting("NO_PROXY", this.#env),
            httpProxy: proxyUrl("HTTP_PROXY", this.#env),
            httpsProxy: proxyUrl("HTTPS_PROXY", this.#env),
          });
    const kind = `${isDirect} ${allowH2}`;
    return getOrInsert(this.#dispatchers, kind, create);
  }

  /** A bare connection, for a tunnel. */
  async connect(url: URL): Promise<Duplex> {
    const env = this.#env;
    const isExempt = isLoopback(url.hostname) || isListed(exemptHosts(env), url);
    const through = !isExempt && (proxyUrl("HTTPS_PROXY", env) || proxyUrl("HTTP_PROXY", env));
    if (!through) {
      const socket = connect({
        host: bareHost(url),
        port: portOf(url),
        allowHalfOpen: true,
        noDelay: true,
        ...DIRECT,
      });
      await once(socket, "connect");
      return socket;
    }
    const proxy = new URL(through);
    const path = `${url.hostname}:${portOf(url)}`;
    const headers = {
      host: path,
      ...(proxy.username && { "proxy-authorization": proxyAuthorization(proxy) }),
    };
    const { statusCode, socket } = await (await this.dispatcher()).connect({
      origin: proxy.origin,
      path,
      headers,
    });
    if (statusCode === 200) return socket;
    socket.on("error", () => {}).destroy();
    throw new Error(`the network's proxy answered ${statusCode}`);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#dispatchers.values()].map((dispatcher) => dispatcher.destroy()));
  }
}
