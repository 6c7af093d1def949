import { once } from "node:events";
import type { Settings } from "../config/settings.js";
import { secretsOf } from "../redaction/secrets.js";
import { viewerRoutes } from "../viewer/routes.js";
import { createApp, handlerOf } from "./app.js";
import { currentViewer } from "./current-viewer.js";
import { checkBinding } from "./guard.js";
import { guardedServer, listen } from "./guarded-server.js";

const DEFAULT_PORT = 4142;

/** The page alone, behind the proxy's guard. It has no engine and no upstream, so it cannot forward or record. */
export async function startViewer(
  settings: Settings,
  port?: number,
  resultsDir?: string,
): Promise<{ url: string; close(): Promise<void> }> {
  checkBinding(settings);
  const viewer = currentViewer(settings, secretsOf(settings), (secrets, { prices } = settings) =>
    viewerRoutes({ ...settings, prices }, secrets, undefined, resultsDir),
  );
  const app = createApp();
  app.get("/", (context) => context.redirect(new URL(url).pathname));
  app.all("*", async ({ req }) => (await viewer()).fetch(req.raw));
  const server = guardedServer(handlerOf(app), settings);
  const { root } = await listen(server, settings, ...(port === undefined ? [DEFAULT_PORT, 0] : [port]));
  const url: string = `${root}/_respool/ui`;
  return {
    url,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
