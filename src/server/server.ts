import type { KeySwap, ProxyLink } from "../config/app-environment.js";
import { rememberProxy } from "../config/base-urls.js";
import { noteOwnKey, standInKeys, withRecordedProviders } from "../config/missing-keys.js";
import type { Settings } from "../config/settings.js";
import { upstreamUrls } from "../config/upstreams.js";
import { isLoopback } from "../core/http/hosts.js";
import { isOffline } from "../core/modes.js";
import type { Environment } from "../core/provider.js";
import { scratchFolder } from "../core/system/scratch-folder.js";
import { Engine, type EngineHooks } from "../runs/engine.js";
import type { ForkComparer } from "../runs/fork/finish.js";
import { checkMayFork } from "../runs/fork/fork.js";
import type { FinishOptions } from "../runs/options.js";
import type { RunReport } from "../runs/report/journal.js";
import { isApiTarget, mcpServerIn } from "./address.js";
import { type ProxyParts, serveApi } from "./api-route.js";
import { admit, checkBinding } from "./guard.js";
import { guardedServer, type Handler, listen } from "./guarded-server.js";
import { HttpClient } from "./http-client.js";
import { type Interceptor, startInterceptor } from "./intercept/interceptor.js";
import { ProxyListener } from "./listener.js";
import type { McpRoute } from "./mcp/route.js";
import { providerVariables } from "./provider-variables.js";
import { selfLoop, Upstreams } from "./upstreams.js";

export interface ProxyServer {
  /** Ends in `/v1`. */
  url: string;
  link: ProxyLink;
  engine: Engine;
  /** Hangs up on every client, then finishes the runs that requests opened with `options`. */
  close(options: FinishOptions): Promise<RunReport[]>;
}

interface ServerHooks extends EngineHooks {
  /** The real keys behind the app's placeholders, for a test that goes live in a strict proxy. */
  keys?: KeySwap[];
  /** What the app would get without a proxy. */
  env?: Environment;
}

const compareFork: ForkComparer = async (run, fork) =>
  (await import("../upkeep/diff/fork.js")).compareFork(run, fork);

export async function startServer(
  given: Settings,
  { keys, env = process.env, ...hooks }: ServerHooks = {},
): Promise<ProxyServer> {
  checkBinding(given);
  checkMayFork(given.liveFrom, given.mode);
  const engine = new Engine(given, { ...hooks, compareFork });
  const settings = withRecordedProviders(given, engine.store, env);

  const parts: ProxyParts = { engine, upstreams: new Upstreams(settings, keys) };

  // Many apps only ever call an API, so the other routes are loaded when the first of them is asked for.
  let mcpRoute: Promise<McpRoute> | undefined;
  let ownRoutes: Promise<Handler> | undefined;
  const server = guardedServer(async (request) => {
    const { incoming, outgoing, address } = request;
    if (isApiTarget(address.target)) return serveApi(parts, incoming, address, new HttpClient(outgoing));
    const mcpServer = mcpServerIn(address.target);
    if (mcpServer) {
      mcpRoute ??= import("./mcp/route.js").then(({ McpRoute }) => new McpRoute(parts, settings));
      return (await mcpRoute).serve(mcpServer, incoming, address, new HttpClient(outgoing));
    }
    ownRoutes ??= linking.then(async (link) =>
      (await import("./control-routes.js")).controlRoutes(parts, settings, link, env),
    );
    return (await ownRoutes)(request);
  }, settings);
  const listener = new ProxyListener(server, async (request, socket, head) => {
    const address = admit(request, settings);
    const { serveUpgrade } = await import("./sockets/upgrade-route.js");
    await serveUpgrade(parts, { request, socket, head, address });
  });
  const { root, port } = await listen(server, settings, settings.port);

  const appFiles = scratchFolder("respool-app-");
  let interceptor: Interceptor | undefined;
  let standIns: Record<string, string> | undefined;
  let closing: Promise<RunReport[]> | undefined;
  const shutDown = async (options: FinishOptions): Promise<RunReport[]> => {
    const closed = Promise.all([listener.close(), interceptor?.close()]);
    const reports = await engine.finishAll(options);
    const gotNoPlaceholder = standIns !== undefined && Object.keys(standIns).length === 0;
    if (gotNoPlaceholder && engine.journal.tally.tokensSpent > 0) noteOwnKey(settings, env);
    appFiles.remove();
    await (await mcpRoute)?.close();
    await Promise.all([closed, parts.upstreams.close()]);
    return reports;
  };
  const close = (options: FinishOptions): Promise<RunReport[]> => (closing ??= shutDown(options));

  const isSelf = (url: URL): boolean =>
    url.port === String(port) &&
    (url.hostname === settings.host || (url.hostname === "localhost" && isLoopback(settings.host)));
  const url = `${root}/v1`;
  const openLink = async (): Promise<ProxyLink> => {
    if (!isOffline(settings.mode) && upstreamUrls(settings).some(isSelf)) throw selfLoop();
    rememberProxy(url, env);
    interceptor = await startInterceptor(parts, settings, new URL(url), env);
    const { interception } = interceptor;
    const isAlwaysGuarded = Boolean(settings.intercept?.length) || isOffline(settings.mode);
    return {
      url,
      providers: settings.providers,
      ...(isAlwaysGuarded ? { interception } : { standby: interception }),
      providerVariables: providerVariables(settings, engine.store, root, appFiles),
      // Only whoever starts the app in a mode that may go live pays for the search.
      get standInKeys() {
        standIns ??= standInKeys(settings, engine.store, env);
        return standIns;
      },
    };
  };
  const linking = openLink().catch(async (error: unknown) => {
    await close({});
    throw error;
  });
  return { url, link: await linking, engine, close };
}
