import type { Dispatcher } from "undici";
import { RespoolError } from "../core/errors.js";
import { isLoopback } from "./guard.js";

/** A model may think for longer than any idle limit. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

/** As curl reads it: the scheme may be left out. */
function proxyUrl(variable: string): string {
  const given = (process.env[variable.toLowerCase()] || process.env[variable] || "").trim();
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
  #direct: Dispatcher | undefined;
  #byEnvironment: Dispatcher | undefined;

  /** A network's proxy would take a loopback address for its own. */
  async dispatcher(url?: URL): Promise<Dispatcher> {
    const { Agent, EnvHttpProxyAgent } = await import("undici");
    this.#direct ??= new Agent(NO_TIMEOUTS);
    if (!url || isLoopback(url.hostname)) return this.#direct;
    this.#byEnvironment ??= new EnvHttpProxyAgent({
      ...NO_TIMEOUTS,
      httpProxy: proxyUrl("HTTP_PROXY"),
      httpsProxy: proxyUrl("HTTPS_PROXY"),
    });
    return this.#byEnvironment;
  }

  async close(): Promise<void> {
    await Promise.all([this.#direct?.destroy(), this.#byEnvironment?.destroy()]);
  }
}
