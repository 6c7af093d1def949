import { randomUUID } from "node:crypto";
import type { Message, MessageId } from "../../dialects/mcp/messages.js";
import { type Answered, answering, isPing } from "../../dialects/mcp/questions.js";
import type { CallLog, TimedAnswer } from "./call-log.js";

/** Works out which live calls each of the real server's questions belongs to. */
export class LiveQuestions {
  readonly #calls = new Set<CallLog>();
  readonly #unanswered = new Map<MessageId | undefined, { asked: Message; askedAt: number; by: CallLog[] }>();
  /** Questions that were answered between calls. They are recorded with the next call, the first that they can affect. */
  readonly #betweenCalls: TimedAnswer[] = [];
  readonly #reused = new WeakSet<Answered>();

  begin(call: CallLog): void {
    this.#calls.add(call);
    for (const answered of this.#betweenCalls.splice(0)) call.add(answered);
  }

  end(call: CallLog): void {
    this.#calls.delete(call);
  }

  /** `by` are the calls that may have asked. It returns the answer when the client has given one to the replayed question. */
  asked(asked: Message, by: CallLog[]): Message | undefined {
    for (const call of by) {
      const earlier = call.earlierAnswersTo(asked).find((answered) => !this.#reused.has(answered));
      if (!earlier) continue;
      this.#reused.add(earlier);
      call.caughtUp();
      return answering(asked, earlier.answer);
    }
    this.#unanswered.set(asked.id, { asked, askedAt: performance.now(), by });
    return undefined;
  }

  withdrawn(id: MessageId): void {
    this.#unanswered.delete(id);
  }

  /** Returns the question that this answers. */
  answered(answer: Message): Message | undefined {
    const open = this.#unanswered.get(answer.id);
    if (!open) return undefined;
    this.#unanswered.delete(answer.id);
    const { asked, askedAt, by } = open;
    // A call that has ended without the answer did not need it.
    const waiting = by.filter((call) => this.#calls.has(call));
    if (waiting.length === 0 && isPing(asked)) return asked;
    const calls = waiting.length > 0 ? waiting : [...this.#calls];
    const question = {
      id: `q${randomUUID().slice(0, 8)}`,
      method: asked.method,
      params: asked.body.params,
      calls: calls.length > 1 ? calls.length : undefined,
    };
    const answered = { question, answer, askedAt, answeredAt: performance.now() };
    for (const call of calls) call.add(answered);
    if (calls.length === 0) this.#betweenCalls.push(answered);
    return asked;
  }
}
