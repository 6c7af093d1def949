import { messageOf, RespoolError } from "../core/errors.js";
import {
  isTransientStatus,
  type RecordedRequest,
  type RecordedResponse,
  routeLabel,
} from "../core/exchange.js";
import { type HttpRecording, JUDGE_TAG } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import type { Forward, Forwarded, ListedDialect, ServerState } from "../dialects/server-state.js";
import { type Identity, identifyRequest } from "../matching/identity.js";
import { summarizeHttp } from "../transcript/summary.js";
import type {
  Call,
  Client,
  FoundReply,
  HttpContent,
  Incoming,
  LiveResult,
  RecorderView,
  ReplySource,
} from "./call.js";
import { isOff } from "./modes.js";
import { findRecorded, type Lookup, sendResponse } from "./playback.js";
import { relay } from "./relay.js";
import type { Run } from "./run.js";
import type { Take } from "./takes.js";
/** An API call over HTTP or a WebSocket, or from an import. */
export class ApiCall implements Call {
  readonly kind = "http";
  readonly label: string;
  readonly tag: string | undefined;
  readonly lookup: Lookup;
  readonly sources: ReplySource[];
  readonly #state: ServerState | undefined;

  private constructor(
    private readonly run: Run,
    private readonly incoming: Incoming,
    private readonly client: Client,
    /** As the app sent it. */
    private readonly real: RecordedRequest,
    /** As it is written. */
    private readonly request: RecordedRequest,
    readonly dialect: ListedDialect,
    readonly identity: Identity,
  ) {
    this.label = routeLabel(request);
    this.tag = incoming.tag;
    this.#state = run.stateOf(dialect);
    this.lookup = {
      stem: identity.stem,
      variables: identity.variables,
      label: this.label,
      dialect,
      isStateful: dialect.isStateful(request),
      leansOnServerState: dialect.leansOnServerState?.(request) ?? false,
    };
    const recorded = () => findRecorded(run, this.lookup, client, request, this.tag);
    this.sources = incoming.isUnrecordable?.() ? [] : [recorded, () => this.#findDerived()];
  }

  static async identify(run: Run, incoming: Incoming, client: Client): Promise<ApiCall> {
    const real = await incoming.decode();
    const request = await run.scrubber.request(real);
    const dialect = dialectOf(request);
    const historyDigest = run.stateOf(dialect)?.historyDigest(request);
    const identity = await identifyRequest(request, dialect, run.rules, { historyDigest });
    return new ApiCall(run, incoming, client, real, request, dialect, identity);
  }

  #findDerived(): FoundReply | undefined {
    const { run, request, label, tag } = this;
    const response = this.#state?.derive(request, run.takes.upcoming(this.identity.stem) > 1);
    if (!response) return undefined;
    const recording = () =>
      run.complete({ summary: summarizeHttp(request, response), kind: "http", request, response });
    return {
      serve: () => {
        run.served({ outcome: "derived", label, tag, recording });
        sendResponse(response, "derived", this.client);
      },
    };
  }

  whyNotFound(): string | undefined {
    return this.#state?.whyNotDerived(this.request);
  }

  async *forward(recorder: RecorderView, abandoned: AbortSignal): AsyncGenerator<LiveResult> {
    const { run, client, dialect, label } = this;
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
        this.#skip(recorder, `answered ${live.status}`);
      const { willStore } = recorder;
      // The client will fetch the rest by its id.
      outlivesClient = willStore && (dialect.outlivesClient?.(this.real) ?? false);
      const collects = willStore || run.options.capture === true;
      for await (const whole of relay({
        live,
        client,
        dialect,
        outcome: willStore ? "recorded" : "passed",
        elapsedMs,
        collects,
      })) {
        const content = await this.#contentOf(whole, resent, first?.conversation);
        const isTransient = !run.options.recordErrors && dialect.outcome(whole) === "transient";
        if (!first && (isTransient || this.incoming.isUnrecordable?.()))
          this.#skip(recorder, "ended in an error, or was steered");
        yield { content, durationMs: elapsedMs() };
        if (!first && recorder.stored) this.#afterStoring(content, recorder.stored);
        first ??= content;
      }
      if (first) return;
      this.#skip(recorder, "ended without its terminal event");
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
    const send: Forward = (body) => this.incoming.forward(signal, body);
    const state = isOff(this.run.policyFor("http")) ? undefined : this.#state;
    return state ? state.forward(this.real, send) : { live: await send() };
  }

  #mayStore(status: number): boolean {
    const isRedirect = status >= 300 && status < 400;
    return !isRedirect && (this.run.options.recordErrors || !isTransientStatus(status));
  }

  #skip(recorder: RecorderView, reason: string): void {
    if (recorder.willStore) this.run.log(`${this.label} ${reason}; passed on and not recorded.`);
    recorder.skip();
  }

  async #contentOf(
    whole: RecordedResponse,
    resent: true | undefined,
    marks: HttpRecording["conversation"],
  ): Promise<HttpContent> {
    const { run, request, identity } = this;
    const response = await run.scrubber.response(this.real, request, whole);
    return {
      summary: summarizeHttp(request, response),
      kind: "http",
      version: identity.version,
      variables: identity.variables,
      aliases: run.todaysValues.aliasesIn(() => JSON.stringify(this.dialect.fold(response) ?? null)),
      resent,
      judge: this.tag === JUDGE_TAG || undefined,
      conversation: marks ?? this.#state?.marksFor({ request, response }, identity),
      request,
      response,
    };
  }

  #afterStoring({ request, response, conversation, resent }: HttpContent, take: Take): void {
    this.#state?.note({
      request,
      response: () => response,
      marks: conversation,
      take,
      how: resent ? "resent" : "recorded",
    });
    // A mistyped upstream or model would otherwise look broken long after it was mended.
    if (response.status >= 400)
      this.run.log(
        `${this.label} answered ${response.status}, and that will replay. To ask again, delete ${this.run.session.shown(take.file)}`,
      );
  }
}
