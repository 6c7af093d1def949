import { kindOfError, messageOf, RespoolError } from "../../core/errors.js";
import { isTransientStatus } from "../../core/http/exchange.js";
import { isOff } from "../../core/modes.js";
import { holdsError, mayAskAgain } from "../../dialects/errors.js";
import type { Forward, Forwarded } from "../../dialects/server-state.js";
import type { HttpContent, LiveResult, RecorderView } from "../../runs/call.js";
import { Meter } from "../../runs/report/meter.js";
import type { Take } from "../../runs/takes.js";
import type { ApiCall } from "../api-call.js";
import { type AfterHangUp, HangUp } from "./hang-up.js";
import { HeldClient } from "./held-client.js";
import { relay, type WholeReply } from "./relay.js";

/** An API call on its way to the upstream and back. Only an answer or a provisional error is stored. */
export class LiveCall {
  /** Whether the client has had a part of the reply. */
  #hasBegun = false;
  #outlivesClient = false;
  /** The reply, as it was when it was first whole. */
  #first: HttpContent | undefined;

  constructor(
    private readonly call: ApiCall,
    private readonly recorder: RecorderView,
  ) {}

  results(abandoned: AbortSignal): AsyncGenerator<LiveResult> {
    return this.recorder.replacesError ? this.#successOnly(abandoned) : this.#results(abandoned);
  }

  /** Asks a stored error again. The client and the recorder get nothing of the call unless it succeeds. */
  async *#successOnly(abandoned: AbortSignal): AsyncGenerator<LiveResult> {
    const { call, recorder } = this;
    const client = new HeldClient(call.client);
    try {
      for await (const result of this.#results(abandoned, client)) {
        if (!recorder.willStore || holdsError(result.content)) break;
        yield result;
      }
    } catch (error) {
      // A callback that fails on the new answer is the user's to mend, and no failure of the call.
      if (recorder.stored || kindOfError(error).code === "callback_failed") throw error;
    }
    if (recorder.stored) await client.release();
  }

  async *#results(abandoned: AbortSignal, client = this.call.client): AsyncGenerator<LiveResult> {
    const { recorder } = this;
    const { run, dialect, incoming, label, real } = this.call;
    // An import has no host, and pays for nothing.
    const meter = incoming.host && (await Meter.start(run.evaluations.accountFor(incoming.headers), real));
    const startedAt = Date.now();
    const elapsedMs = (): number => Date.now() - startedAt;
    const hangUp = new HangUp(client.gone, () => this.#afterHangUp());
    const signal = AbortSignal.any([hangUp.cancelled, abandoned]);
    const wasLeftUnsent = signal.aborted;
    let status: number | undefined;
    try {
      const forwarded = await this.#send(signal);
      const { live, resent } = forwarded;
      status = live.status;
      this.#skipIf(this.#whyHeadRulesOut(forwarded), isTransientStatus(status));

      const replies = relay({
        live: meter?.watch(live) ?? live,
        request: real,
        client,
        dialect,
        headerPatterns: [...dialect.replies.keptHeaders, ...(run.rules.keepHeaders ?? [])],
        willStore: () => recorder.willStore,
        onProgress: () => {
          this.#hasBegun = true;
          hangUp.reconsider();
        },
        elapsedMs,
        collects: recorder.willStore || run.options.capture === true,
      });
      for await (const whole of replies) {
        const reason = this.#whyWholeRulesOut(whole, resent);
        // An event that follows a whole answer cannot spoil that answer.
        if (reason && this.#first) continue;
        this.#skipIf(reason, whole.outcome === "transient");
        const content = await this.call.contentOf(whole.response, resent, this.#first?.conversation);
        yield { content, durationMs: whole.durationMs };
        if (!this.#first && recorder.stored) this.#afterStoring(content, recorder.stored);
        this.#first ??= content;
      }
      if (this.#first) return;
      this.#skipIf("ended without its terminal event, or is not what its content type says");
      recorder.passed(status);
    } catch (error) {
      if (error instanceof RespoolError && error.code !== "upstream_unreachable") throw error;
      const isUnreachable = error instanceof RespoolError && !signal.aborted;
      if (!this.#first) {
        if (!signal.aborted) recorder.skip(isUnreachable ? "could not reach the upstream" : "broke off");
        else if (this.#hasBegun) this.#skipIf("was left by the app, and did not end soon after");
        else recorder.skip("was cancelled by the app");
        recorder.passed(isUnreachable ? error.status : status);
      }
      if (isUnreachable) throw error;
      if (!signal.aborted && !recorder.replacesError)
        run.log(
          `${label}: the upstream's reply broke off (${messageOf(error)})${recorder.stored ? "" : "; nothing was recorded"}.`,
        );
      client.cut();
    } finally {
      meter?.stop(signal.aborted && !wasLeftUnsent);
      hangUp.cancel();
    }
  }

  async #send(signal: AbortSignal): Promise<Forwarded> {
    const { run, dialect, incoming, real, label } = this.call;
    run.standingStreams.goesLive(label, dialect.effects.answeredOn?.(real));
    const send: Forward = (body) => incoming.forward(signal, body);
    const state = isOff(run.options.mode) && !run.stubs.haveAnswered ? undefined : run.stateOf(dialect);
    const forwarded = state?.forward ? await state.forward(real, send) : { live: await send() };
    this.#outlivesClient = dialect.effects.outlivesClient?.(real) ?? false;
    return forwarded;
  }

  #afterHangUp(): AfterHangUp {
    if (!this.recorder.willStore || this.#first) return "cancel";
    // The client will fetch the rest by its id.
    if (this.#outlivesClient) return "read to the end";
    // An app that has had nothing gave up waiting, and its retry is the call to record. One that has read a part
    // may have all it wants, and will ask the same on replay.
    return this.#hasBegun ? "read on for a while" : "cancel";
  }

  /** Why the status and the headers rule out storing the reply, if they do. */
  #whyHeadRulesOut({ live: { status, headers }, skipRecording }: Forwarded): string | undefined {
    const isRedirect = status >= 300 && status < 400 && !this.call.dialect.replies.recordsRedirects;
    const isConflict = status === 409 && this.call.dialect.replies.recordsConflicts;
    const isTransient = isTransientStatus(status) && !isConflict && !this.call.run.options.recordErrors;
    // A respool further up marks its own misses, which are no answers either.
    return skipRecording || isRedirect || isTransient || headers["x-respool"] === "miss"
      ? `answered ${status}`
      : undefined;
  }

  #whyWholeRulesOut({ response, outcome }: WholeReply, resent: true | undefined): string | undefined {
    const { run, dialect, incoming, real } = this.call;
    if (!this.#first && incoming.isUnrecordable?.()) return "was steered";
    if (outcome === "transient")
      return run.options.recordErrors
        ? undefined
        : `answered ${response.status}, but ended in an error that a retry may not get`;
    // What the upstream refused is our version of the request, which the app never sent.
    return resent && dialect.reader.readTurn({ request: real, response }).turn.error
      ? "was refused when it was resent"
      : undefined;
  }

  #skipIf(reason: string | undefined, isFailure = false): void {
    if (!reason) return;
    const { run, label } = this.call;
    const remedy = isFailure && !run.options.recordErrors ? " To record it, use --record-errors." : "";
    if (this.recorder.willStore && !this.recorder.replacesError)
      run.log(`${label} ${reason}; passed on and not recorded.${remedy}`);
    this.recorder.skip(reason);
  }

  #afterStoring({ request, response, conversation, objects, resent }: HttpContent, take: Take): void {
    const { run, dialect, label } = this.call;
    const how = resent ? "resent" : "recorded";
    run.objects.note(request, () => response, { objects }, dialect);
    run.stateOf(dialect)?.note({ request, response: () => response, marks: conversation, take, how });
    if (response.status < 400) return;
    run.log(
      mayAskAgain({ request, response }) && !run.options.recordErrors
        ? `${label} answered ${response.status}. That will replay in strict, and be asked again in auto.`
        : `${label} answered ${response.status}, and that will replay. To ask again, delete ${run.session.shown(take.file)}`,
    );
  }
}
