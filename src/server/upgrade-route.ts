import { WebSocketServer } from "ws";
import { RespoolError } from "../core/errors.js";
import { MAX_BODY_BYTES } from "../core/request.js";
import { RESPONSES } from "../dialects/responses/routes.js";
import { isApiTarget, runAt } from "./address.js";
import { checkTarget, type ProxyParts } from "./api-route.js";
import { ResponsesSocket } from "./responses-socket.js";
import { tunnel, type Upgrade } from "./tunnel.js";

const sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: MAX_BODY_BYTES });

export async function serveUpgrade(parts: ProxyParts, upgrade: Upgrade): Promise<void> {
  const { request, socket, head, address } = upgrade;
  const [path] = address.target.split("?");
  if (!isApiTarget(address.target))
    throw new RespoolError("not_found", "WebSockets are served under /v1 only.", 404);
  checkTarget(request, address, parts.upstreams);
  const run = runAt(parts.engine, address);
  if (path === RESPONSES) {
    return sockets.handleUpgrade(request, socket, head, (client) =>
      new ResponsesSocket(parts, client, request, address).listen(),
    );
  }
  const what = `WebSocket ${path}`;
  if (run.options.mode === "strict") {
    const message = `A ${what} cannot be served in strict mode: only /v1/responses is recorded, and nothing may reach the upstream. Run this test in mode auto or off.`;
    throw run.fail(new RespoolError("miss", message), what);
  }
  await tunnel(parts.upstreams, upgrade);
  run.served({ outcome: "passed", what });
}
