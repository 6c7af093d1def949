import type { Settings } from "../../config/settings.js";
import type { ProxyParts } from "../api-route.js";
import { ANSWERED, type App } from "../app.js";
import { sendJson } from "../control-routes.js";
import { HttpClient } from "../http-client.js";
import type { McpRoute } from "./route.js";

/** The routes for MCP, whose code is loaded on first use. Returns what ends the sessions at the real servers. */
export function mountMcp(app: App, parts: ProxyParts, { mcp = {}, root }: Settings): () => Promise<void> {
  let route: Promise<McpRoute> | undefined;
  app.on("ALL", ["/mcp/:name", "/mcp/:name/"], async ({ env, req }) => {
    route ??= import("./route.js").then(({ McpRoute }) => new McpRoute(parts, mcp));
    await (await route).serve(
      req.param("name") ?? "",
      env.incoming,
      env.address,
      new HttpClient(env.outgoing),
    );
    return ANSWERED;
  });
  // `respool mcp` names a server by its command, with paths counted from `root`.
  app.get("/_respool/project", (context) =>
    sendJson(context, { root, hasTests: parts.engine.hasOpenedRuns }),
  );
  return async () => (await route)?.close();
}
