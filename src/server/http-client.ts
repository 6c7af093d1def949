import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { errorBody, messageOf, RespoolError } from "../core/errors.js";
import type { Client, ReplyHeaders } from "../pipeline/transport.js";

/** An error as a reply in OpenAI's shape, which every SDK turns into an exception with our message. */
export function errorReply(error: unknown): {
  status: number;
  headers: Record<string, string>;
  body: string;
} {
  const { code, status } = error instanceof RespoolError ? error : { code: "internal", status: 500 };
  const wasForwarded = code === "upstream_unreachable";
  return {
    status,
    headers: {
      "content-type": "application/json",
      "x-respool": wasForwarded ? "passed" : "miss",
      ...(!wasForwarded && { "x-should-retry": "false" }),
    },
    body: JSON.stringify(errorBody(messageOf(error), `respool_${code}`)),
  };
}

export class HttpClient implements Client {
  #gone: AbortController | undefined;

  constructor(private readonly response: ServerResponse) {}

  /** Made on demand, since an instant replay has no use for it. */
  get gone(): AbortSignal {
    if (!this.#gone) {
      const gone = new AbortController();
      if (this.response.destroyed) gone.abort();
      else this.response.once("close", () => gone.abort());
      this.#gone = gone;
    }
    return this.#gone.signal;
  }

  send(status: number, headers: ReplyHeaders, body: Buffer): void {
    this.response.writeHead(status, headers).end(body);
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

  fail(error: unknown): void {
    const { status, headers, body } = errorReply(error);
    if (this.response.headersSent) this.cut();
    else this.send(status, headers, Buffer.from(body));
  }
}
