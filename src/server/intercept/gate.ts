// Decides whether a connection that respool does not record may go on to its host.

import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Settings } from "../../config/settings.js";
import { RespoolError } from "../../core/errors.js";
import { isListed, isThisMachine, portOf } from "../../core/http/hosts.js";
import { type Caller, POSTS_HEADER, TELEMETRY_HEADER, TRACES_PATH } from "../../core/http/interception.js";
import { isOffline, type Mode } from "../../core/modes.js";
import type { Environment } from "../../core/provider.js";
import { isModelPath } from "../../dialects/index.js";
import { isProviderHost } from "../../dialects/shapes.js";
import type { Engine } from "../../runs/engine.js";
import type { Run } from "../../runs/run.js";
import { type Address, headerOf, placeInHeaders, runAt } from "../address.js";
import { isFromInstaller, isRegistry } from "./installers.js";
import { isUpstreamAddress } from "./model-hosts.js";

/** Where a request is going, and whose it is. */
export interface Errand {
  url: URL;
  caller: Caller;
}

/** A request's own headers are stronger than its connection, which tests may share. */
export function placeOf(request: IncomingMessage, caller: Caller): Omit<Address, "target"> {
  const place = placeInHeaders(request);
  const tag = headerOf(request, "x-respool-tag");
  return place.runId || place.session ? { ...place, tag } : { runId: caller.runId, tag: tag ?? caller.tag };
}

/** A tunnel hides its requests, unless Node's preload has named them. */
const postedPaths = (request: IncomingMessage, url: URL): string[] =>
  request.method === "POST" ? [url.pathname] : (headerOf(request, POSTS_HEADER)?.split(" ") ?? []);

const modelRefusal = (host: string, mode: Mode): string =>
  `Refused a connection to ${host}, a model's host: the call went round respool, and in ${mode} mode nothing may go live. ` +
  `Take the client's base URL from the variable that respool sets, or add intercept: ["${host}"] to the config. ` +
  "Then record the call in auto mode.";

const otherRefusal = (host: string, mode: Mode): string =>
  `Refused a connection to ${host}, since in ${mode} mode nothing may go live. ` +
  `To let its calls through, add passThrough: ["${host}"] to the config. To record them, add it to intercept.`;

export class Gate {
  /** The connections that are open only because their run may go live. */
  readonly #liveConnections = new WeakMap<Run, Set<Duplex>>();

  constructor(
    private readonly engine: Engine,
    private readonly settings: Settings,
    private readonly env: Environment,
    private readonly logOnce: (line: string) => void,
  ) {
    // The next test could otherwise take one from its client's pool, even if that test is offline.
    engine.finishListeners.add((run) => {
      for (const socket of this.#liveConnections.get(run) ?? []) socket.destroy();
    });
  }

  /** Throws unless the request may pass. It comes before any lookup or connection. */
  check(request: IncomingMessage, { url, caller }: Errand): void {
    const { engine, settings } = this;
    const isUpstream = isUpstreamAddress(url, settings);
    if (isListed(settings.passThrough, url) || (isThisMachine(url.hostname) && !isUpstream)) return;

    // Telemetry is often sent after its test has ended, which must not count as a late request.
    const place = placeOf(request, caller);
    const run = engine.findRun(place);
    const { mode } = run?.options ?? settings;
    const isInstalling = isFromInstaller(request, caller) || (!isUpstream && isRegistry(url, this.env));
    if (!isOffline(mode)) {
      if (run && !isInstalling) this.#closeWith(run, request.socket);
      return;
    }

    const host = portOf(url) === 443 ? url.hostname : `${url.hostname}:${portOf(url)}`;
    const isModel = isUpstream || isProviderHost(url) || postedPaths(request, url).some(isModelPath);
    if (isInstalling && !isModel) return;
    const isTelemetry = request.headers[TELEMETRY_HEADER] || url.pathname.endsWith(TRACES_PATH);
    if (isModel && !isTelemetry) {
      const refusal = new RespoolError("host_refused", modelRefusal(host, mode), 403);
      throw runAt(engine, { ...place, target: "" }).fail(refusal, `CONNECT ${host}`);
    }
    const message = otherRefusal(host, mode);
    this.logOnce(message);
    throw new RespoolError("host_refused", message, 403);
  }

  #closeWith(run: Run, socket: Duplex): void {
    const sockets = this.#liveConnections.get(run) ?? new Set();
    if (sockets.has(socket)) return;
    this.#liveConnections.set(run, sockets.add(socket));
    socket.once("close", () => sockets.delete(socket));
  }
}
