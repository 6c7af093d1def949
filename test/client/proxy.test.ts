import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { announcedRun, loopbackAddress } from "../../src/client/current-run.ts";
import { callProxy } from "../../src/client/proxy.ts";
import { setEnvironment } from "./support.ts";

const ROOT = "http://127.0.0.1:4000/t/token";

test.for([
  ["no base URL", `${ROOT}/v1/`, "", ROOT, `${ROOT}/v1`],
  ["a base URL elsewhere", `${ROOT}/s/a`, "https://api.example/v1", `${ROOT}/s/a`, `${ROOT}/s/a/v1`],
  [
    "the app's own session",
    ROOT,
    `${ROOT}/s/b/c/tag/u/x/v1`,
    `${ROOT}/s/b/c/tag`,
    `${ROOT}/s/b/c/tag/u/x/v1`,
  ],
  ["a session in each", `${ROOT}/s/a`, `${ROOT}/s/b/v1`, `${ROOT}/s/a`, `${ROOT}/s/b/v1`],
])("an announced proxy is found, with %s", ([, RESPOOL_URL, OPENAI_BASE_URL, url, baseURL]) => {
  setEnvironment({ RESPOOL_URL, OPENAI_BASE_URL });
  expect(announcedRun()).toEqual({ root: ROOT, url, baseURL });
});

test.for(["https://api.example/v1", "http://localhost:4000/openai/v1", "http://localhost:4000", ""])(
  "%j is not asked whether it is a proxy",
  (baseURL) => expect(loopbackAddress(baseURL)).toBeUndefined(),
);

async function serve(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

test("a call survives an idle connection that the proxy has just closed", async () => {
  const { server, url } = await serve((_, response) => response.end('{"ok":true}'));
  await callProxy(url, "health");
  server.closeIdleConnections();
  expect(await callProxy(url, "runs", {})).toEqual({ ok: true });
});

test("a refusal that is not JSON is shown as it came", async () => {
  const { url } = await serve((_, response) => response.writeHead(502).end("Bad gateway"));
  await expect(callProxy(url, "runs", {})).rejects.toMatchObject({ message: "Bad gateway", status: 502 });
});
