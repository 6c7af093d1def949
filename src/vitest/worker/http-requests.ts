import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import { scopeHeaders } from "../../client/scope.js";
import { http } from "../../core/node-http.js";
import type { KeySwap } from "../handover.js";

const LIVE_KEYS = Symbol.for("respool.liveKeys");
const shared = process as { [LIVE_KEYS]?: Map<string, KeySwap> };

/** A client made under strict holds the placeholder, and a test that chose to go live needs the real key. */
const swapFor = (headers: [string, string][]): KeySwap | undefined =>
  shared[LIVE_KEYS]?.get(Object.fromEntries(headers)["x-respool-run"] ?? "");

function watchUndici(): void {
  subscribe("undici:request:create", (message) => {
    const { request } = message as { request: { origin: string | URL; headers: unknown } };
    if (!shared[LIVE_KEYS]?.size || !Array.isArray(request.headers)) return;
    const swap = swapFor(scopeHeaders(String(request.origin)));
    const index = request.headers.indexOf(`Bearer ${swap?.placeholder}`);
    if (swap && index !== -1) request.headers[index] = `Bearer ${swap.real}`;
  });
}

/** Before Node 22.12, `node:http` reports a request only once its headers are fixed, so this wraps the step that fixes them. */
function watchNodeHttp(): void {
  const prototype = http.ClientRequest.prototype as ClientRequest & { _implicitHeader(): void };
  const fixHeaders = prototype._implicitHeader;
  prototype._implicitHeader = function (this: ClientRequest): void {
    const headers = scopeHeaders(`${this.protocol}//${this.getHeader("host")}`);
    for (const [name, value] of headers) this.setHeader(name, value);
    const swap = swapFor(headers);
    if (swap && this.getHeader("authorization") === `Bearer ${swap.placeholder}`)
      this.setHeader("authorization", `Bearer ${swap.real}`);
    fixHeaders.call(this);
  };
}

/** Starts marking this worker's requests to the proxy. Returns the real key of each run that needs one, by its id. */
export function watchRequests(): Map<string, KeySwap> {
  if (!shared[LIVE_KEYS]) {
    shared[LIVE_KEYS] = new Map();
    watchUndici();
    watchNodeHttp();
  }
  return shared[LIVE_KEYS];
}
