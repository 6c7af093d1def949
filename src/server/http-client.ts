import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { Dialect } from "../core/dialect.js";
import { kindOfError, messageOf } from "../core/errors.js";
import type { ReplyHeaders } from "../core/http/exchange.js";
import { generic } from "../dialects/generic/index.js";
import type { Client } from "../runs/call.js";

/** An error as a reply in the provider's shape, which its SDKs turn into an exception with our message. */
export function errorReply(
  error: unknown,
  dialect: Dialect = generic,
): {
  status: number;
  headers: Record<string, string>;
  body: string;
} {
  const { code, status } = kindOfError(error);
  const wasForwarded = code === "upstream_unreachable";
  return {
    status,
    headers: {
      "content-type": "application/json",
      "x-respool": wasForwarded ? "passed" : "miss",
      ...(!wasForwarded && { "x-should-retry": "false" }),
      // Some clients, such as git, send a proxy's password only when they are asked.
      ...(status === 407 && { "proxy-authenticate": 'Basic realm="respool"' }),
    },
    body: JSON.stringify(dialect.replies.errorBody(messageOf(error), status, `respool_${code}`)),
  };
}

const withoutLength = ({ "content-length": _length, ...rest }: ReplyHeaders): ReplyHeaders => rest;

/** Every response closes in the end, and an abort without a reason would make an error, with its stack, each time. */
const CLOSED = new DOMException("This operation was aborted", "AbortError");

export class HttpClient implements Client {
  #gone: AbortController | undefined;

  constructor(private readonly response: ServerResponse) {
    // An async Python SDK keeps connections of an event loop that has ended. It would send its next request on one, and drop it.
    if (response.req.headers["x-stainless-async"]?.includes("async:")) response.shouldKeepAlive = false;
  }

  get hasLeft(): boolean {
    return this.response.destroyed;
  }

  /** Made on demand, since an instant replay has no use for it. */
  get gone(): AbortSignal {
    if (!this.#gone) {
      const gone = new AbortController();
      if (this.hasLeft) gone.abort(CLOSED);
      else this.response.once("close", () => gone.abort(CLOSED));
      this.#gone = gone;
    }
    return this.#gone.signal;
  }

  send(status: number, headers: ReplyHeaders, body: Buffer): void {
    // RFC 9110, 8.6: a 204 has no length, and that of a reply to HEAD is the length that GET would give.
    const hasNoLength =
      status === 204 || (this.response.req.method === "HEAD" && headers["content-length"] === "0");
    this.response.writeHead(status, hasNoLength ? withoutLength(headers) : headers).end(body);
  }

  /** Events that are here already leave in the same packet. */
  open(status: number, headers: ReplyHeaders): void {
    const { socket } = this.response;
    socket?.cork();
    setImmediate(() => socket?.uncork());
    this.response.writeHead(status, headers).flushHeaders();
  }

  async write(chunk: Buffer): Promise<void> {
    if (this.response.destroyed || this.response.write(chunk)) return;
    await once(this.response, "drain", { signal: this.gone }).catch(() => undefined);
  }

  end(): void {
    this.response.end();
  }

  /** What was written still arrives. */
  cut(): void {
    this.response.socket?.destroySoon();
  }

  fail(error: unknown, dialect?: Dialect): void {
    const { status, headers, body } = errorReply(error, dialect);
    if (this.response.headersSent) this.cut();
    else this.send(status, headers, Buffer.from(body));
  }
}
