import { text } from "node:stream/consumers";
import { messageOf, RespoolError } from "../../core/errors.js";
import { http } from "../../core/node-http.js";

// Not `fetch`: tests stub it, and loading it would slow every test file that has no use for it.
const send = http.request;
const agent = new http.Agent({ keepAlive: true });

/** Calls one of the proxy's own routes: a POST when there is a body. */
export async function control<T>(proxy: string, route: string, body?: object): Promise<T> {
  const [status, reply] = await new Promise<[number | undefined, string]>((resolve, reject) => {
    send(`${proxy}/_respool/${route}`, { method: body ? "POST" : "GET", agent }, (response) =>
      text(response).then((reply) => resolve([response.statusCode, reply]), reject),
    )
      .on("error", reject)
      .end(body && JSON.stringify(body));
  }).catch((error: unknown) => {
    throw new RespoolError(
      "proxy_unreachable",
      `Cannot reach respool's proxy at ${new URL(proxy).origin}: ${messageOf(error)}. If a mock blocks the network, let that address through.`,
    );
  });
  if (status === 200) return JSON.parse(reply);
  const { error } = JSON.parse(reply) as { error: { code: string; message: string } };
  throw new RespoolError(error.code.replace(/^respool_/, ""), error.message, status);
}
