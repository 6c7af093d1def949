import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { http } from "../../core/http/node-http.js";
import type { Address } from "../address.js";
import { errorReply } from "../http-client.js";
import { type Upstreams, unreachable } from "../upstreams.js";

export interface Upgrade {
  request: IncomingMessage;
  socket: Duplex;
  head: Buffer;
  address: Address;
}

function httpHead(
  status: number,
  headers: Record<string, string | string[] | undefined>,
  reason = http.STATUS_CODES[status] ?? "",
): string {
  const lines = Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value) => `${name}: ${value}\r\n`),
  );
  return `HTTP/1.1 ${status} ${reason}\r\n${lines.join("")}\r\n`;
}

export function refuseUpgrade(socket: Duplex, error: unknown, reason?: string): void {
  const { status, headers, body } = errorReply(error);
  const head = httpHead(
    status,
    {
      ...headers,
      connection: "close",
      "content-length": `${Buffer.byteLength(body)}`,
    },
    reason,
  );
  socket.end(head + body, () => socket.destroy());
}

/** Passes bytes both ways until either side ends. */
export function join(client: Duplex, server: Duplex): void {
  client.pipe(server).pipe(client);
  server.on("error", () => client.destroy());
  if (client.destroyed) server.destroy();
  else client.once("close", () => server.end(() => server.destroy()));
}

/** Joins a client's WebSocket to the upstream's, byte for byte and unrecorded. */
export async function tunnel(
  upstreams: Upstreams,
  { request, socket, head, address }: Upgrade,
): Promise<void> {
  const url = upstreams.urlOf(address, request.headers);
  const dispatcher = await upstreams.dispatcher(url);
  await new Promise<void>((resolve, reject) => {
    const options = {
      origin: url.origin,
      path: url.pathname + url.search,
      method: "GET",
      upgrade: "websocket",
    };
    let isAnswered = false;
    dispatcher.dispatch(
      { ...options, headers: upstreams.headersFor(request.headers) },
      {
        onRequestStart: (controller) =>
          socket.once("close", () => isAnswered || controller.abort(new Error("the client left"))),
        onRequestUpgrade(_controller, status, headers, upstream) {
          isAnswered = true;
          socket.write(httpHead(status, { ...headers, "x-respool": "passed" }));
          upstream.write(head);
          join(socket, upstream);
          resolve();
        },
        // The upstream's refusal, such as a 401, is the client's to read.
        onResponseStart(_controller, status, { "transfer-encoding": _chunked, ...headers }) {
          isAnswered = true;
          socket.write(httpHead(status, { ...headers, connection: "close", "x-respool": "passed" }));
        },
        onResponseData: (_controller, chunk) => socket.write(chunk),
        onResponseEnd() {
          socket.end();
          resolve();
        },
        onResponseError(_controller, error) {
          // A refusal that broke off cannot be followed by ours.
          if (isAnswered) socket.destroy();
          reject(unreachable(url, error));
        },
      },
    );
  });
}
