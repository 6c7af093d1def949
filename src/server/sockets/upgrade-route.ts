import { WebSocketServer } from "ws";
import { RespoolError } from "../../core/errors.js";
import { MAX_BODY_BYTES } from "../../core/http/request.js";
import { appends, isOffline } from "../../core/modes.js";
import { dialectOf } from "../../dialects/index.js";
import { responses } from "../../dialects/responses/index.js";
import { responsesSocket } from "../../dialects/responses/socket.js";
import { isApiTarget, runAt } from "../address.js";
import { checkTarget, type ProxyParts, routeOf } from "../api-route.js";
import { tunnel, type Upgrade } from "./tunnel.js";
import { TurnSocket } from "./turn-socket.js";

const sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: MAX_BODY_BYTES });

export async function serveUpgrade(parts: ProxyParts, upgrade: Upgrade): Promise<void> {
  const { request, socket, head, address } = upgrade;
  const route = routeOf(request, address);
  if (!address.url && !isApiTarget(address.target))
    throw new RespoolError("not_found", "WebSockets are served under /v1 only.", 404);
  checkTarget(request, address, parts.upstreams);
  const run = runAt(parts.engine, address);
  if (route.path === responsesSocket.path && dialectOf(route) === responses) {
    return sockets.handleUpgrade(request, socket, head, (client) =>
      new TurnSocket(parts, client, request, address).listen(),
    );
  }
  const label = `WebSocket ${route.path}`;
  if (isOffline(run.options.mode)) {
    const message = `A ${label} cannot be served in mode ${run.options.mode}: only ${responsesSocket.path} is recorded, and nothing may reach the upstream. Run this test in mode auto or off.`;
    throw run.fail(new RespoolError("miss", message), label);
  }
  // A socket to an intercepted host need not lead to a model.
  if (run.account.budget && !address.url && !appends(run.options.mode)) {
    const message = `maxCostUsd cannot be kept, because what a ${label} costs cannot be counted, so it was not opened. Run this test without maxCostUsd.`;
    throw run.fail(new RespoolError("over_budget", message), label);
  }
  await tunnel(parts.upstreams, upgrade);
  run.served({ outcome: "passed", label });
}
