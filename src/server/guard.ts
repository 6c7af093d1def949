import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Settings } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { isLoopback } from "../core/http/hosts.js";
import { type Address, addressOf, headerOf } from "./address.js";

export function checkBinding({ host, token }: Settings): void {
  if (isLoopback(host) || token) return;
  throw new RespoolError(
    "token_needed",
    `Listening on ${host} would let other machines read your recordings. Set --token or RESPOOL_TOKEN, or leave --host out.`,
  );
}

const refusal = (message: string, status = 403): RespoolError => new RespoolError("refused", message, status);
export const sameToken = (a: string, b: string): boolean =>
  timingSafeEqual(hash("sha256", a, "buffer"), hash("sha256", b, "buffer"));

/** Keeps out other machines, and web pages that reach loopback through the user's browser. */
export function admit(request: IncomingMessage, settings: Settings): Address {
  const address = addressOf(request, settings);
  const host = headerOf(request, "host") ?? "";
  const name = host.replace(/:\d+$/, "").toLowerCase();
  if (!isLoopback(name)) {
    const bound = request.socket.localAddress?.replace(/^::ffff:/, "");
    const known = [settings.host, bound, `[${bound}]`, ...(settings.allowedHosts ?? [])];
    if (!known.some((allowed) => allowed?.toLowerCase() === name || allowed === host)) {
      throw refusal(
        `Refused a request addressed to ${JSON.stringify(host)}. If that name is yours, add it to allowedHosts.`,
      );
    }
  }
  const origin = headerOf(request, "origin");
  if (origin && origin !== `http://${host}` && !settings.allowedOrigins?.includes(origin)) {
    throw refusal(
      `Refused a request from the page at ${JSON.stringify(origin)}. If it is yours, add it to allowedOrigins.`,
    );
  }
  // An image or a link on another site sends no Origin.
  if (
    !origin &&
    request.headers["sec-fetch-site"] === "cross-site" &&
    !address.target.startsWith("/_respool/ui")
  ) {
    throw refusal(
      "Refused a request that another site started. Call the proxy from an origin in allowedOrigins.",
    );
  }
  // A browser's preflight carries no headers of ours, and is answered without going further.
  const isPreflight = origin !== undefined && request.method === "OPTIONS";
  if (settings.token && !isPreflight && !sameToken(address.token ?? "", settings.token)) {
    throw refusal(
      "This proxy needs its token. Use the base URL that it printed, or send the header x-respool-token.",
      401,
    );
  }
  return address;
}

/** What lets an allowed page read the reply. */
export function corsHeaders(request: IncomingMessage): Map<string, string> | undefined {
  const origin = headerOf(request, "origin");
  if (!origin) return undefined;
  return new Map([
    ["access-control-allow-origin", origin],
    ["access-control-allow-methods", "GET, POST, PUT, PATCH, DELETE"],
    ["access-control-allow-headers", headerOf(request, "access-control-request-headers") ?? "*"],
    ["access-control-expose-headers", "*"],
    ["vary", "origin"],
  ]);
}
