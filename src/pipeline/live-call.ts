import { messageOf, RespoolError } from "../core/errors.js";
import { isTransientStatus, type RecordedRequest, type RecordedResponse } from "../core/exchange.js";
import type { HttpRecording } from "../core/recording.js";
import type { Forward, Forwarded, ListedDialect } from "../dialects/server-state.js";
import type { Client, HttpContent, Incoming, LiveResult, RecorderView } from "./call.js";
import { isOff } from "./modes.js";
import { relay } from "./relay.js";
import type { Run } from "./run.js";
import type { Take } from "./takes.js";

/** What going live needs of an API call. */
export interface IdentifiedCall {
  readonly run: Run;
  readonly incoming: Incoming;
  readonly client: Client;
  readonly dialect: ListedDialect;
  readonly label: string;
  /** As the app sent it. */
  readonly real: RecordedRequest;
  contentOf(
    whole: RecordedResponse,
    resent: true | undefined,
    marks: HttpRecording["conversation"],
  ): Promise<HttpContent>;
}

/** An API call on its way to the upstream and back. */
export class LiveCall {
  constructor(
    private readonly call: IdentifiedCall,
    private readonly recorder: RecorderView,
  ) {}

  async *results(abandoned: AbortSignal): AsyncGenerator<LiveResult> {
    const { recorder } = this;
    const { run, client, dialect, label } = this.call;
    const startedAt = Date.now();
    const elapsedMs = (): number => Date.now() - startedAt;
    const upstream = new AbortController();
    const signal = AbortSignal.any([upstream.signal, abandoned]);
    let outlivesClient = false;
    const onHangUp = (): void => {
      if (!outlivesClient) upstream.abort();
    };
    if (client.gone.aborted) onHangUp();
    client.gone.addEventListener("abort", onHangUp);
    let first: HttpContent | undefined;
    try {
      const { live, resent, skipRecording } = await this.#send(signal);
      // A respool further up marks its own misses, which are no answers either.
      if (skipRecording || !this.#mayStore(live.status) || live.headers["x-respool"] === "miss")
        this.#skip(`answered ${live.status}`);
      const { willStore } = recorder;
      // The client will fetch the rest by its id.
      outlivesClient = willStore && (dialect.outlivesClient?.(this.call.real) ?? false);
      const collects = willStore || run.options.capture === true;
      for await (const whole of relay({
        live,
        client,
        dialect,
        outcome: willStore ? "recorded" : "passed",
        elapsedMs,
        collects,
      })) {
        const content = await this.call.contentOf(whole, resent, first?.conversation);
        const isTransient = !run.options.recordErrors && dialect.outcome(whole) === "transient";
        if (!first && (isTransient || this.call.incoming.isUnrecordable?.()))
          this.#skip("ended in an error, or was steered");
        yield { content, durationMs: elapsedMs() };
        if (!first && recorder.stored) this.#afterStoring(content, recorder.stored);
        first ??= content;
      }
      if (first) return;
      this.#skip("ended without its terminal event");
      run.served({ outcome: "passed", label });
    } catch (error) {
      if (error instanceof RespoolError && error.code !== "upstream_unreachable") throw error;
      if (!first) run.served({ outcome: "passed", label });
      if (signal.aborted) return client.cut();
      if (error instanceof RespoolError) throw error;
      run.log(
        `${label}: the upstream's reply broke off (${messageOf(error)})${recorder.stored ? "" : "; nothing was recorded"}.`,
      );
      client.cut();
    } finally {
      client.gone.removeEventListener("abort", onHangUp);
      upstream.abort();
    }
  }

  async #send(signal: AbortSignal): Promise<Forwarded> {
    const send: Forward = (body) => this.call.incoming.forward(signal, body);
    const state = isOff(this.call.run.policyFor("http"))
      ? undefined
      : this.call.run.stateOf(this.call.dialect);
    return state ? state.forward(this.call.real, send) : { live: await send() };
  }

  #mayStore(status: number): boolean {
    const isRedirect = status >= 300 && status < 400;
    return !isRedirect && (this.call.run.options.recordErrors || !isTransientStatus(status));
  }

  #skip(reason: string): void {
    if (this.recorder.willStore)
      this.call.run.log(`${this.call.label} ${reason}; passed on and not recorded.`);
    this.recorder.skip();
  }

  #afterStoring({ request, response, conversation, resent }: HttpContent, take: Take): void {
    this.call.run.stateOf(this.call.dialect)?.note({
      request,
      response: () => response,
      marks: conversation,
      take,
      how: resent ? "resent" : "recorded",
    });
    // A mistyped upstream or model would otherwise look broken long after it was mended.
    if (response.status >= 400)
      this.call.run.log(
        `${this.call.label} answered ${response.status}, and that will replay. To ask again, delete ${this.call.run.session.shown(take.file)}`,
      );
  }
}
