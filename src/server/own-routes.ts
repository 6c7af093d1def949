// Every route of the proxy that is no call to an API.

import { placeholderOf } from "../config/app-environment.js";
import type { Interception } from "../config/intercept-environment.js";
import type { Settings } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import type { ProxyParts } from "./api-route.js";
import { createApp, handlerOf } from "./app.js";
import { mountControlRoutes, sendJson } from "./control-routes.js";
import type { Handler } from "./guarded-server.js";
import { mountMcp } from "./mcp/mount.js";
import { TOKEN_ROUTE } from "./provider-variables.js";

export interface OwnRoutes {
  handle: Handler;
  /** Ends the sessions at the real MCP servers. */
  close(): Promise<void>;
}

/** What is known only once the proxy listens. */
interface Listening {
  interception(): Interception | undefined;
  guard(): object;
}

export function ownRoutesOf(
  parts: ProxyParts,
  settings: Settings,
  { interception, guard }: Listening,
): OwnRoutes {
  const app = createApp();
  const close = mountMcp(app, parts, settings, interception);
  app.get("/_respool/guard", (context) => sendJson(context, guard()));
  // The token is a placeholder, so a live call that carries it fails with the name of the variable to set.
  app.post(`${TOKEN_ROUTE}/:variable`, (context) => {
    const token = placeholderOf(context.req.param("variable"));
    return sendJson(context, { access_token: token, token_type: "Bearer", expires_in: 3600 });
  });
  mountControlRoutes(app, parts);
  app.notFound(({ req }) => {
    throw new RespoolError(
      "not_found",
      `respool has no route ${req.method} ${req.path}. The base URL must end in /v1, as in /v1, /s/<URL-encoded session>/v1 or /u/<upstream>/v1.`,
      404,
    );
  });
  return { handle: handlerOf(app), close };
}
