// An API call in the mode `capture`. It is forwarded as it came, and nothing reads it until its caller has the reply.
import { kindOfError, messageOf, RespoolError } from "../../core/errors.js";
import type { LiveReply, RecordedRequest } from "../../core/http/exchange.js";
import { preciseNow } from "../../core/system/clock.js";
import { dialectOf } from "../../dialects/index.js";
import type { Client, FoundReply, Incoming } from "../../runs/call.js";
import { Meter } from "../../runs/report/meter.js";
import type { Run } from "../../runs/run.js";
import { ApiCall } from "../api-call.js";
import { contentOf } from "./content.js";
import { ObservedReply } from "./observed-reply.js";

/** Proxies log this status for a client that left before its reply began. */
const clientLeft = (): RespoolError =>
  new RespoolError("cancelled", "The app left before the upstream had answered.", 499);

class CapturedCall {
  readonly #startedAt = preciseNow();
  readonly #reply = new ObservedReply(this.#startedAt);
  #decoded: Promise<RecordedRequest> | undefined;

  constructor(
    private readonly run: Run,
    private readonly incoming: Incoming,
    private readonly client: Client,
  ) {}

  async serve(abandoned: AbortSignal): Promise<void> {
    const { run, client } = this;
    const stub = run.stubs.areWaiting && (await this.#stubbed());
    if (stub) return stub.serve();

    // Only a budget has to see the request before it is sent.
    const meter = run.account.budget && (await Meter.start(run.account, await this.#request()));
    const signal = AbortSignal.any([client.gone, abandoned]);
    try {
      const live = await this.#send(signal);
      await this.#passOn(meter?.watch(live) ?? live);
    } catch (error) {
      this.#noteFailure(error, signal);
    } finally {
      meter?.stop(signal.aborted);
      if (this.#reply.exists) this.#append(meter !== undefined);
    }
  }

  #request(): Promise<RecordedRequest> {
    this.#decoded ??= (async () => this.incoming.decode())();
    return this.#decoded;
  }

  async #stubbed(): Promise<FoundReply | undefined> {
    const call = await ApiCall.identify(this.run, this.incoming, await this.#request(), this.client);
    return call.stubbed();
  }

  async #send(signal: AbortSignal): Promise<LiveReply> {
    const { run, incoming } = this;
    // The upstream does not know a stubbed turn that this one may carry on from.
    const state = run.stubs.haveAnswered && run.stateOf(dialectOf(await this.#request()));
    if (!state) return incoming.forward(signal);
    return (await state.forward(await this.#request(), (body) => incoming.forward(signal, body))).live;
  }

  async #passOn(live: LiveReply): Promise<void> {
    const { client } = this;
    this.#reply.begin(live);
    client.open(live.status, { ...live.headers, "x-respool": "captured" });
    for await (const chunk of live.body) {
      this.#reply.add(chunk);
      await client.write(chunk);
    }
    client.end();
  }

  /** A reply that broke off is captured as far as it came, and a call without one gets an error in its place. */
  #noteFailure(error: unknown, signal: AbortSignal): void {
    const { hasBegun } = this.#reply;
    if (!hasBegun && !signal.aborted) {
      if (kindOfError(error).code === "upstream_unreachable") this.#reply.fail(error);
      throw error;
    }
    if (!hasBegun) this.#reply.fail(clientLeft());
    this.client.cut();
  }

  #append(isMetered: boolean): void {
    const { run, incoming } = this;
    run.appender.add({
      startedAt: this.#startedAt,
      durationMs: Math.round(preciseNow() - this.#startedAt),
      tag: incoming.tag,
      bytes: (incoming.size ?? 0) + this.#reply.size,
      isMetered,
      content: async (scrubber, personalData) =>
        contentOf({ run, incoming, sent: await this.#request(), reply: this.#reply, scrubber, personalData }),
    });
  }
}

export function captureRequest(run: Run, incoming: Incoming, client: Client): Promise<void> {
  return run.work
    .track("http", (abandoned) => new CapturedCall(run, incoming, client).serve(abandoned))
    .catch((error: unknown) => {
      const { code, status } = kindOfError(error);
      if (code !== "upstream_unreachable") throw run.fail(error, "request");
      void run.appender.warn("A call failed", error);
      throw new RespoolError(code, run.scrubber.secrets.text(messageOf(error)), status);
    });
}
