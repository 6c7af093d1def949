import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Interception } from "../../config/intercept-environment.js";
import type { Settings } from "../../config/settings.js";
import { withCaller } from "../../core/http/interception.js";
import { isOff } from "../../core/modes.js";
import { runAt } from "../address.js";
import type { ProxyParts } from "../api-route.js";
import type { App } from "../app.js";
import { sendJson } from "../control-routes.js";
import { HttpClient } from "../http-client.js";
import type { McpRoute } from "./route.js";

/** The routes for MCP, whose code is loaded on first use. Returns what ends the sessions at the real servers. */
export function mountMcp(
  app: App,
  parts: ProxyParts,
  { mcp = {}, root }: Settings,
  currentInterception: () => Interception | undefined,
): () => Promise<void> {
  let route: Promise<McpRoute> | undefined;
  app.on("ALL", ["/mcp/:name", "/mcp/:name/"], async ({ env, req }) => {
    route ??= import("./route.js").then(({ McpRoute }) => new McpRoute(parts, mcp, root));
    await (await route).serve(
      req.param("name") ?? "",
      env.incoming,
      env.address,
      new HttpClient(env.outgoing),
    );
    return RESPONSE_ALREADY_SENT;
  });
  // `respool mcp` names a server by its command, with paths counted from `root`.
  app.get("/_respool/project", (context) => {
    const { address } = context.env;
    const all = currentInterception();
    // Where its tools are recorded, a server's own calls are a part of them, and no replay would make them.
    const interception =
      all && isOff(runAt(parts.engine, address).options.toolMode)
        ? { ...all, url: withCaller(all.url, address) }
        : undefined;
    return sendJson(context, { root, hasTests: parts.engine.hasOpenedRuns, interception });
  });
  return async () => (await route)?.close();
}
