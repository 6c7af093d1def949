// An API call in the mode `capture`. It is forwarded as it came, and nothing reads it until its caller has the reply.

import type { Dialect } from "../../core/dialect.js";
import { RespoolError } from "../../core/errors.js";
import {
  jsonResponse,
  type LiveReply,
  type RecordedRequest,
  type RecordedResponse,
} from "../../core/http/exchange.js";
import { CANDIDATE_TAG, JUDGE_TAG } from "../../core/recording.js";
import { preciseNow } from "../../core/system/clock.js";
import { dialectOf } from "../../dialects/index.js";
import { identifyRequest } from "../../matching/identity.js";
import type { PersonalData } from "../../redaction/personal-data/index.js";
import type { Scrubber } from "../../redaction/scrubber.js";
import type { Client, FoundReply, HttpContent, Incoming } from "../../runs/call.js";
import type { Run } from "../../runs/run.js";
import { summarizeHttp } from "../../transcript/summary.js";
import { ApiCall } from "../api-call.js";
import { withDecidingHeaders } from "../key-request.js";
import { appenderOf } from "./appender.js";
import { ObservedReply } from "./observed-reply.js";

/** Proxies log this status for a client that left before its reply began. */
const clientLeft = (): RespoolError =>
  new RespoolError("cancelled", "The app left before the upstream had answered.", 499);

const isUnreachable = (error: unknown): error is RespoolError =>
  error instanceof RespoolError && error.code === "upstream_unreachable";

const asResponse = ({ code, message, status }: RespoolError, { replies }: Dialect): RecordedResponse =>
  jsonResponse(status, replies.errorBody(message, status, `respool_${code}`));

class CapturedCall {
  readonly #startedAt = preciseNow();
  /** A reply that broke off is captured as far as it came, and a call without one gets an error in its place. */
  #reply: ObservedReply | RespoolError | undefined;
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

    const signal = AbortSignal.any([client.gone, abandoned]);
    try {
      await this.#passOn(await this.#send(signal));
    } catch (error) {
      if (signal.aborted) this.#reply ??= clientLeft();
      if (this.#reply) return client.cut();
      if (isUnreachable(error)) this.#reply = error;
      throw error;
    } finally {
      if (this.#reply) this.#append(this.#reply);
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
    const state = run.stubs.haveAnswered ? run.stateOf(dialectOf(await this.#request())) : undefined;
    if (!state?.forward) return incoming.forward(signal);
    return (await state.forward(await this.#request(), (body) => incoming.forward(signal, body))).live;
  }

  async #passOn(live: LiveReply): Promise<void> {
    const { client } = this;
    const reply = new ObservedReply(live, this.#startedAt);
    this.#reply = reply;
    client.open(live.status, { ...live.headers, "x-respool": "captured" });
    for await (const chunk of live.body) {
      reply.add(chunk);
      await client.write(chunk);
    }
    client.end();
  }

  #append(reply: ObservedReply | RespoolError): void {
    const { run, incoming } = this;
    appenderOf(run).add({
      startedAt: this.#startedAt,
      tag: incoming.tag,
      bytes: (incoming.size ?? 0) + (reply instanceof ObservedReply ? reply.size : 0),
      content: (scrubber, personalData) => this.#contentOf(reply, scrubber, personalData),
    });
  }

  /** What is stored of the call. Secrets go first, since a stand-in inside one would leave the rest of it. */
  async #contentOf(
    reply: ObservedReply | RespoolError,
    scrubber: Scrubber,
    personalData: PersonalData,
  ): Promise<HttpContent> {
    const { run, incoming } = this;
    const real = withDecidingHeaders(await this.#request(), incoming);
    const dialect = dialectOf(real);
    scrubber.secrets.learn(incoming.credentials);
    const scrubbed = await scrubber.request(real);
    const received =
      reply instanceof ObservedReply
        ? reply.recorded(dialect, run.rules.keepHeaders)
        : asResponse(reply, dialect);
    const answer = await scrubber.response(real, scrubbed, received);
    const request = personalData.request(scrubbed, dialect);
    const response = personalData.response(answer, dialect);
    // A capture has no key. It keeps only what a key will need of this day and this machine, once it is extracted.
    const { version, variables } = await identifyRequest(request, dialect, { ...run.rules, key: undefined });
    return {
      summary: summarizeHttp(request, response),
      kind: "http",
      version,
      variables,
      brokeOff: (received.status < 300 && dialect.replies.outcome(received, real) === "cut") || undefined,
      judge: incoming.tag === JUDGE_TAG || undefined,
      candidate: incoming.tag === CANDIDATE_TAG || undefined,
      request,
      response,
    };
  }
}

export function captureRequest(run: Run, incoming: Incoming, client: Client): Promise<void> {
  return run.work
    .track("http", (abandoned) => new CapturedCall(run, incoming, client).serve(abandoned))
    .catch((error: unknown) => {
      if (!isUnreachable(error)) throw run.fail(error, "request");
      void appenderOf(run).warn("A call failed", error);
      throw new RespoolError(error.code, run.scrubber.secrets.text(error.message), error.status);
    });
}
