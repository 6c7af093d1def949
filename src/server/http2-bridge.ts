// AWS's JavaScript clients speak only HTTP/2. Each of their requests is passed to our own server as HTTP/1.1, in memory,
// so that no other code has to know of two protocols.

import type { IncomingMessage } from "node:http";
import { constants, createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { type Duplex, duplexPair } from "node:stream";
import { filterEntries } from "../core/collections.js";
import { HTTP2_HEADER } from "../core/http/interception.js";
import { http } from "../core/http/node-http.js";

/** RFC 9113, 8.2.2: HTTP/2 forbids the headers of a connection. */
const OF_CONNECTION = /^(connection|keep-alive|transfer-encoding|upgrade)$/;

const without = <T>(names: RegExp, headers: Record<string, T>): Record<string, T> =>
  filterEntries(headers, (_value, name) => !names.test(name));

/** Two ends of a connection. The server's end has what our server uses of a socket. */
function connectionLike({ localAddress }: Socket): [client: Duplex, server: Duplex] {
  const [client, server] = duplexPair();
  client.once("close", () => server.destroy());
  server.once("close", () => client.push(null));
  return [client, Object.assign(server, { localAddress, destroySoon: () => server.end() })];
}

function pass(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, connection: Duplex): void {
  const request = http.request({
    method: headers[":method"],
    path: headers[":path"],
    headers: { ...without(/^:/, headers), host: headers[":authority"] ?? headers.host, [HTTP2_HEADER]: "1" },
    createConnection: () => connection,
  });
  // A stream that is closed would look whole to its client, and one that is destroyed does not.
  const cut = (): void => void stream.destroy(new Error("The reply broke off."));
  request.on("error", cut).once("response", (reply: IncomingMessage) => {
    if (stream.destroyed) return;
    stream.respond({ ...without(OF_CONNECTION, reply.headers), ":status": reply.statusCode });
    // The last write makes sure that what was written still arrives.
    reply.on("error", () => stream.write("", cut)).pipe(stream);
  });
  stream.once("close", () => connection.destroy()).pipe(request);
}

/** Serves HTTP/2 on `socket`. `serve` gets a connection that speaks HTTP/1.1 for each request. */
export function bridgeHttp2(socket: Duplex, serve: (connection: Duplex) => void): void {
  const server = createServer().on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => {
    stream.on("error", () => {});
    const [client, ours] = connectionLike(socket as Socket);
    serve(ours);
    try {
      pass(stream, headers, client);
    } catch {
      // HTTP/1.1 cannot express this request.
      client.destroy();
      stream.close(constants.NGHTTP2_PROTOCOL_ERROR);
    }
  });
  // Only a TLS server clears this flag after the handshake, and the interceptor has none.
  server.emit("connection", Object.assign(socket, { secureConnecting: false }));
}
