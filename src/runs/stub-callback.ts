import { randomUUID } from "node:crypto";
import * as z from "zod";
import type { RecordedRequest } from "../core/http/exchange.js";
import { callUser } from "../matching/rules.js";

export const verdictSchema = z.strictObject({ fits: z.boolean().optional(), error: z.string().optional() });
/** What the callback made of the last request. Empty before the first. */
export type Verdict = z.infer<typeof verdictSchema>;

/** By id, apart from their runs: the app may first ask when its run is over, and that is no late request. */
const open = new Map<string, StubCallback>();

/** Gives a callback's verdict, and waits for its next request. Nothing when there will be none. */
export const nextQuestion = async (id: string, verdict: Verdict): Promise<RecordedRequest | undefined> =>
  open.get(id)?.next(verdict);

/** A `when` that runs in the app's process, which keeps a request to the proxy open to be asked through. */
export class StubCallback {
  readonly id = randomUUID();
  #question: { request: RecordedRequest; answer(verdict: Verdict): void } | undefined;
  #sendToApp: ((request?: RecordedRequest) => void) | undefined;

  constructor() {
    open.set(this.id, this);
  }

  /** One request at a time. A callback that has failed is not asked again. */
  async ask(request: RecordedRequest): Promise<boolean> {
    if (!open.has(this.id)) return false;
    const verdict = async (): Promise<boolean | undefined> => {
      const { fits, error } = await new Promise<Verdict>((answer) => {
        this.#question = { request, answer };
        this.#sendToApp?.(request);
      });
      if (error !== undefined) throw new Error(error);
      return fits;
    };
    try {
      return (await callUser("stub's when", verdict)) === true;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  async next(verdict: Verdict): Promise<RecordedRequest | undefined> {
    if (Object.keys(verdict).length > 0) {
      this.#question?.answer(verdict);
      this.#question = undefined;
    }
    return (
      this.#question?.request ??
      new Promise((resolve) => {
        this.#sendToApp = resolve;
      })
    );
  }

  close(): void {
    open.delete(this.id);
    this.#sendToApp?.();
  }
}
