import type { IncomingHttpHeaders } from "node:http";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, RespoolError } from "../../core/errors.js";
import { isEventStream, type LiveReply, type ReplyHeaders } from "../../core/http/exchange.js";
import { FrameSplitter, frameData } from "../../core/http/sse.js";
import { headersFor, responseInError, SESSION_HEADER } from "../../dialects/mcp/http.js";
import { endsHandshake, isHandshake, type Message, parseMessage } from "../../dialects/mcp/messages.js";
import type { Upstreams } from "../upstreams.js";
import type { Link, LinkListener, Sender } from "./live-session.js";

/** An HTTP error of the real server. The client gets it as it is, so that it can sign in or try again. */
export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    readonly headers: ReplyHeaders,
    readonly body: Buffer,
  ) {
    super(`The MCP server answered ${status}.`);
  }
}

async function* textsOf({ headers, body }: LiveReply): AsyncGenerator<string> {
  if (!isEventStream({ headers: { "content-type": String(headers["content-type"]) } }))
    return yield await text(Readable.from(body));
  const [decoder, splitter] = [new StringDecoder(), new FrameSplitter()];
  for await (const chunk of body) {
    splitter.push(decoder.write(chunk));
    yield* splitter.frames.splice(0).map(frameData);
  }
}

const GOODBYE_MS = 2000;
// Some servers hold back the headers of the standing stream until they have something to send.
const STANDING_STREAM_WAIT_MS = 500;

/** A real MCP server over streamable HTTP. */
export class HttpLink implements Link {
  #session: string | undefined;
  /** The client's latest, whose credentials are the freshest. */
  #headers: IncomingHttpHeaders = {};
  readonly #closed = new AbortController();

  constructor(
    private readonly url: URL,
    private readonly upstreams: Upstreams,
    private readonly listener: LinkListener,
  ) {}

  async send(message: Message, { headers = {}, gone }: Sender): Promise<void> {
    this.#headers = headers;
    const signal = AbortSignal.any([this.#closed.signal, ...(gone ? [gone] : [])]);
    const reply = await this.#request("POST", signal, message);
    if (reply.status >= 300) {
      const body = await buffer(Readable.from(reply.body));
      const response = responseInError(message, reply.status, body.toString());
      if (!response) throw new HttpRefusal(reply.status, reply.headers, body);
      return this.listener.message(response);
    }
    if (isHandshake(message)) this.#session = reply.headers[SESSION_HEADER]?.toString();
    const cause = await this.#read(reply, message).then(() => "it ended", messageOf);
    if (endsHandshake(message)) await this.#listen();
    // A request that has its response is no longer waiting, and so takes no notice.
    if (message.kind === "request") {
      throw new RespoolError(
        "upstream_unreachable",
        `The MCP server's reply to ${message.method} had no response (${cause}), so nothing was recorded. Try again.`,
        502,
      );
    }
  }

  async close(): Promise<void> {
    this.#closed.abort();
    if (this.#session) await this.#request("DELETE", AbortSignal.timeout(GOODBYE_MS)).catch(() => undefined);
  }

  /** Opens the standing stream, on which a server sends what it ties to no request. It is free to offer none. */
  async #listen(): Promise<void> {
    const opened = this.#request("GET", this.#closed.signal);
    opened.then((reply) => (reply.status === 200 ? this.#read(reply) : undefined)).catch(() => undefined);
    await Promise.race([
      opened.catch(() => undefined),
      sleep(STANDING_STREAM_WAIT_MS, undefined, { ref: false }),
    ]);
  }

  async #read(reply: LiveReply, request?: Message): Promise<void> {
    for await (const received of textsOf(reply)) {
      const message = parseMessage(received);
      if (message) this.listener.message(message, request?.id);
    }
  }

  #request(method: string, signal: AbortSignal, message?: Message): Promise<LiveReply> {
    const headers = headersFor(message, this.#headers, this.#session);
    return this.upstreams.send({
      url: this.url,
      method,
      headers,
      body: Buffer.from(message?.text ?? ""),
      signal,
    });
  }
}
