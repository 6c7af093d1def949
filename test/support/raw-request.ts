import { request } from "node:http";
import { text } from "node:stream/consumers";

/** For what `fetch` will not send: a Host header, an unnormalised path, a length without its body. */
export function rawRequest(url, { body, unfinished, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const outgoing = request(url, { method: "POST", agent: false, ...options }, async (response) => {
      resolve({ status: response.statusCode, headers: response.headers, text: await text(response) });
      outgoing.destroy();
    });
    outgoing.on("error", reject);
    if (unfinished) outgoing.flushHeaders();
    else outgoing.end(body);
  });
}
