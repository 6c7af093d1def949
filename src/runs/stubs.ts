import pLimit from "p-limit";
import * as z from "zod";
import { increment } from "../core/collections.js";
import type { RecordedRequest } from "../core/http/exchange.js";
import { stringsOf } from "../core/json/values.js";
import { quoted } from "../core/printable.js";
import { optionalJson } from "../core/recording.js";
import { StubCallback } from "./stub-callback.js";

const replySchema = z
  .strictObject({
    text: z.string().optional(),
    json: optionalJson,
    refusal: z.string().optional(),
    reasoning: z.string().optional(),
    toolCalls: z.array(z.strictObject({ name: z.string().min(1), input: optionalJson })).optional(),
    truncated: z.boolean().optional(),
    error: z.strictObject({ status: z.int().min(400).max(599), message: z.string() }).optional(),
  })
  .refine(
    (reply) => Object.keys(reply).length > 0,
    "give any of text, json, refusal, reasoning, toolCalls and truncated, or error",
  )
  .refine(({ text, json }) => text === undefined || json === undefined, "give text or json, not both")
  .refine((reply) => !reply.error || Object.keys(reply).length === 1, "an error goes with nothing else");

export const stubSchema = z.strictObject({
  reply: replySchema,
  when: z.string({ error: "expected text that the request holds" }).min(1).optional(),
  times: z
    .union([z.int().min(1), z.literal("unlimited")], { error: 'expected a whole number, or "unlimited"' })
    .optional(),
  /** The app's process picks the request. */
  callback: z.boolean().optional(),
});
export type StubSpec = z.infer<typeof stubSchema>;

interface Stub extends Omit<StubSpec, "callback"> {
  callback?: StubCallback;
  uses: number;
}

const hasUsesLeft = ({ times = 1, uses }: Stub): boolean => times === "unlimited" || uses < times;

const MAX_SHOWN = 200;

/** The written replies of one run. */
export class Stubs {
  readonly #stubs: Stub[] = [];
  readonly #repeats = new Map<string, number>();
  /** Requests choose one at a time, so that none overtakes another while a callback is asked. */
  readonly #inTurn = pLimit(1);
  #mayGoUnused = false;

  get areWaiting(): boolean {
    return this.#stubs.some(hasUsesLeft);
  }

  get haveAnswered(): boolean {
    return this.#stubs.some(({ uses }) => uses > 0);
  }

  add({ callback: hasCallback, ...spec }: StubSpec): StubCallback | undefined {
    const callback = hasCallback ? new StubCallback() : undefined;
    this.#stubs.push({ ...spec, callback, uses: 0 });
    return callback;
  }

  /** Uses the first stub that fits. `real` is as the app sent it, and `shown` as it would be written. */
  take(real: RecordedRequest, shown: RecordedRequest): Promise<StubSpec["reply"] | undefined> {
    return this.#inTurn(async () => {
      for (const stub of this.#stubs.filter(hasUsesLeft)) {
        const { when, callback } = stub;
        if (when && !stringsOf(real.body).some((text) => text.includes(when))) continue;
        if (callback && !(await callback.ask(shown))) continue;
        stub.uses++;
        return stub.reply;
      }
      return undefined;
    });
  }

  /** How often this was called with the same name before. */
  countRepeat(name: string): number {
    return increment(this.#repeats, name) - 1;
  }

  close(mayGoUnused = false): void {
    this.#mayGoUnused ||= mayGoUnused;
    for (const { callback } of this.#stubs) callback?.close();
  }

  /** A message for each stub that was not used as often as promised. */
  describeUnused(redact: (text: string) => string): string[] {
    if (this.#mayGoUnused) return [];
    return this.#stubs.flatMap(({ reply, when, callback, times = 1, uses }) => {
      if (uses >= (times === "unlimited" ? 1 : times)) return [];
      // Redacted before it is cut, since half a secret would not be found.
      const shown = redact(JSON.stringify(reply)).slice(0, MAX_SHOWN);
      const condition = when ? `, when ${quoted(when)}` : callback ? ", when its callback agrees" : "";
      const count = uses ? `, used ${uses} of ${times} times` : "";
      return redact(
        `A stub went unused: ${shown}${condition}${count}\n` +
          "Add it in the test itself, and wait for that before the call. Check its `when` and `times`, or remove it.",
      );
    });
  }
}
