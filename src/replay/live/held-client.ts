import type { ReplyHeaders } from "../../core/http/exchange.js";
import type { Client } from "../../runs/call.js";

/** Keeps a reply from the client until it is known to be wanted. */
export class HeldClient implements Client {
  readonly #steps: (() => void | Promise<void>)[] = [];

  constructor(private readonly client: Client) {}

  get gone(): AbortSignal {
    return this.client.gone;
  }

  send(status: number, headers: ReplyHeaders, body: Buffer): void {
    this.#steps.push(() => this.client.send(status, headers, body));
  }

  open(status: number, headers: ReplyHeaders): void {
    this.#steps.push(() => this.client.open(status, headers));
  }

  async write(chunk: Buffer): Promise<void> {
    this.#steps.push(() => this.client.write(chunk));
  }

  end(): void {
    this.#steps.push(() => this.client.end());
  }

  cut(): void {
    this.#steps.push(() => this.client.cut());
  }

  async release(): Promise<void> {
    for (const step of this.#steps.splice(0)) await step();
  }
}
