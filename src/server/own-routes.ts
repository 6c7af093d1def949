// Every route of the proxy that is no call to an API or an MCP server.

import { placeholderOf } from "../config/app-environment.js";
import type { Interception } from "../config/intercept-environment.js";
import type { Settings } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { withCaller } from "../core/http/interception.js";
import { isOff } from "../core/modes.js";
import { runAt } from "./address.js";
import type { ProxyParts } from "./api-route.js";
import { createApp, handlerOf } from "./app.js";
import { mountControlRoutes, sendJson } from "./control-routes.js";
import type { Handler } from "./guarded-server.js";
import { TOKEN_ROUTE } from "./provider-variables.js";

/** What is known only once the proxy listens. */
interface Listening {
  interception(): Interception | undefined;
  guard(): object;
}

export function ownRoutesOf(
  parts: ProxyParts,
  { root }: Settings,
  { interception, guard }: Listening,
): Handler {
  const app = createApp();
  // `respool mcp` names a server by its command, with paths counted from `root`.
  app.get("/_respool/project", (context) => {
    const { address } = context.env;
    const all = interception();
    // Where its tools are recorded, a server's own calls are a part of them, and no replay would make them.
    const forServer =
      all && isOff(runAt(parts.engine, address).options.toolMode)
        ? { ...all, url: withCaller(all.url, address) }
        : undefined;
    return sendJson(context, { root, hasTests: parts.engine.hasOpenedRuns, interception: forServer });
  });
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
  return handlerOf(app);
}
