// Hosts to intercept. All are on loopback.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { ProxyAgent } from "undici";
import { onTestFinished } from "vitest";
import { createAuthority } from "../../src/server/intercept/authority.ts";
import { proxy, temporaryDir, upstream, writeFiles } from "./setting.ts";
import { sendJson } from "./upstream.ts";

/** It leads to 127.0.0.1, but respool takes it for another machine. */
export const ELSEWHERE = "[::ffff:7f00:1]";

/** A plain HTTP host that numbers its answers, unless `script` writes its own. */
export async function plainHost(script = () => {}) {
  const started = await upstream(async (call) => {
    await script(call);
    if (!call.response.headersSent) sendJson(call.response, { url: call.url, number: call.number });
  });
  const { origin, host, port } = new URL(started.url);
  return { ...started, origin, host, port };
}

/** The same over HTTPS, as `localhost`, with an authority of its own whose certificate is in the file `ca`. */
export async function secureHost(script, create = createServer) {
  const [plain, authority] = await Promise.all([plainHost(script), createAuthority()]);
  const context = await authority.contextFor("localhost");
  const server = create({ SNICallback: (_name, done) => done(null, context) }, (...call) =>
    plain.server.emit("request", ...call),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    server.close();
    server.closeAllConnections?.();
  };
  onTestFinished(close);
  const dir = temporaryDir();
  writeFiles(dir, { "ca.pem": authority.certificate });
  const host = `localhost:${server.address().port}`;
  return {
    requests: plain.requests,
    server,
    close,
    host,
    origin: `https://${host}`,
    ca: join(dir, "ca.pem"),
  };
}

/** A proxy in this process. Its `fetch` sends every call to it, as a client that reads HTTPS_PROXY does. */
export async function interceptor(options) {
  const started = await proxy({ dir: temporaryDir(), ...options });
  const ca = readFileSync(started.env.NODE_EXTRA_CA_CERTS, "utf8");
  const dispatcher = new ProxyAgent({ uri: started.env.HTTPS_PROXY, requestTls: { ca } });
  onTestFinished(() => dispatcher.destroy());
  return { ...started, fetch: (url, init) => fetch(url, { ...init, dispatcher }) };
}
