import type { Bill, Budget, Settle } from "../../core/budget.js";
import {
  isRestCall,
  type LiveReply,
  type RecordedRequest,
  recordedResponse,
} from "../../core/http/exchange.js";
import { MAX_BODY_BYTES } from "../../core/http/request.js";
import { costOf, type Prices } from "../../core/prices.js";
import { isUnfinished } from "../../core/turn.js";
import { dialectOf, readTurn } from "../../dialects/index.js";
import { readRequest } from "../../transcript/comparison/setup.js";
import type { Journal } from "./journal.js";

/** Who pays for live calls. */
export interface Account {
  journal: Journal;
  budget?: Budget;
  prices?: Prices;
}

/** Counts what one live call to a model costs, in the journal and against the budget. */
export class Meter {
  #reply: LiveReply | undefined;
  readonly #chunks: Buffer[] = [];
  #size = 0;

  private constructor(
    private readonly account: Account,
    private readonly request: RecordedRequest,
    private readonly model: string,
    private readonly settle: Settle | undefined,
  ) {}

  /** Waits until the budget has room for the call, or throws. A call that asks no model gets no meter. */
  static async start(account: Account, request: RecordedRequest): Promise<Meter | undefined> {
    if (request.method !== "POST") return undefined;
    const { turn, setup, isDialogue } = readRequest(request);
    // At a web site, a field named `model` may mean anything.
    if (!isDialogue && (!turn.model || isRestCall(request))) return undefined;
    const model = turn.model ?? "an unnamed model";
    const limit = isDialogue ? setup.settings.max_output_tokens : 0;
    const settle = await account.budget?.admit({
      model,
      upstream: request.upstream,
      prices: account.prices,
      body: request.body,
      maxOutputTokens: typeof limit === "number" ? limit : undefined,
    });
    return new Meter(account, request, model, settle);
  }

  /** The same reply, which the meter reads along with its caller. */
  watch(reply: LiveReply): LiveReply {
    this.#reply = reply;
    return { ...reply, body: this.#passOn(reply.body) };
  }

  async *#passOn(body: LiveReply["body"]): AsyncGenerator<Buffer> {
    for await (const chunk of body) {
      this.#size += chunk.length;
      if (this.#size <= MAX_BODY_BYTES) this.#chunks.push(chunk);
      yield chunk;
    }
  }

  /** Must be called however the call ends. A provider also charges for a call that `wasCancelled` before its reply. */
  stop(wasCancelled: boolean): void {
    const reply = this.#reply;
    // A respool further up may have had a recording.
    const isFree = reply
      ? reply.status >= 300 || /^(replayed|derived|stubbed)$/.test(`${reply.headers["x-respool"]}`)
      : !wasCancelled;
    const bill = isFree ? undefined : this.#bill();
    if (bill) this.account.journal.paid(bill);
    this.settle?.(bill);
  }

  #bill(): Bill & { tokens?: number } {
    if (!this.#reply) return {};
    const { request } = this;
    const { status, headers } = this.#reply;
    try {
      const type = { "content-type": `${headers["content-type"]}` };
      const response = recordedResponse(status, type, Buffer.concat(this.#chunks));
      const { turn, output } = readTurn({ request: { ...request, body: {} }, response });
      const call = { ...turn, askedModel: this.model, upstream: request.upstream };
      const isWhole =
        !isUnfinished(turn.status) && dialectOf(request).replies.outcome(response, request) !== "cut";
      return {
        tokens: turn.usage?.totalTokens,
        model: turn.model,
        costUsd: costOf(call, this.account.prices)?.totalUsd,
        outputLength: isWhole ? JSON.stringify(output.map(({ raw }) => raw)).length : undefined,
      };
    } catch {
      // The app has its reply, which is no worse for having no price.
      return {};
    }
  }
}
