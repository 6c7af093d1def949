import { Agent, request } from "node:http";

/** What the openai SDK sends, since looking through headers is part of the work. */
const HEADERS = {
  accept: "application/json",
  "accept-language": "*",
  authorization: `Bearer sk-proj-${"B3nchK3y".repeat(12)}`,
  "content-type": "application/json",
  "sec-fetch-mode": "cors",
  "user-agent": "OpenAI/JS 7.79.0",
  "x-stainless-arch": "x64",
  "x-stainless-lang": "js",
  "x-stainless-os": "Linux",
  "x-stainless-package-version": "7.79.0",
  "x-stainless-retry-count": "0",
  "x-stainless-runtime": "node",
  "x-stainless-runtime-version": "v24.0.0",
};
const CONNECTIONS = 8;
const direct = new Agent({ keepAlive: true, timeout: 4000 });

/** Resolves with the reply and the milliseconds until its first byte of body. */
export function post(port, body, { path = "/v1/responses", headers: own } = {}, agent = direct) {
  const start = performance.now();
  return new Promise((resolve, reject) => {
    // One Host for all, because a peer that matches on headers would see the port change.
    const headers = { ...HEADERS, ...own, host: "127.0.0.1" };
    request({ host: "127.0.0.1", port, path, method: "POST", headers, agent }, (response) => {
      const chunks = [];
      let firstByteMs = 0;
      response.on("data", (chunk) => {
        firstByteMs ||= performance.now() - start;
        chunks.push(chunk);
      });
      response.on("end", () =>
        resolve({ status: response.statusCode, bytes: Buffer.concat(chunks), firstByteMs }),
      );
      response.on("error", reject);
    })
      .on("error", reject)
      .end(body);
  });
}

/** Sends what `next` gives until it gives nothing, and fails on a reply that lacks its `marker`. Returns the count. */
export async function sendAll(port, next, connections = CONNECTIONS, agent = direct) {
  let count = 0;
  const keepSending = async () => {
    for (let call = next(); call; call = next()) {
      const { status, bytes } = await post(port, call.body, call, agent);
      if (status !== 200 || !bytes.includes(call.marker ?? ""))
        throw new Error(`Wrong reply, ${status}: ${bytes.subarray(0, 400)}`);
      count++;
    }
  };
  await Promise.all(Array.from({ length: connections }, keepSending));
  return count;
}

export function eachOf(calls) {
  const iterator = calls[Symbol.iterator]();
  return () => iterator.next().value;
}
