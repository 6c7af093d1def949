import { randomUUID } from "node:crypto";
import type { Message, MessageId } from "../../dialects/mcp/messages.js";
import { type Answered, asking, type Question } from "../../dialects/mcp/questions.js";

/** Puts recorded questions to the client. They go under ids of our own, which the real server cannot be using. */
export class ReplayedQuestions {
  readonly #waiting = new Map<MessageId | undefined, (answer: Message) => void>();
  /** A question that several calls hold is asked once. These have calls still to come. */
  readonly #shared = new Map<string, { answered: Promise<Answered>; callsLeft: number }>();

  ask(question: Question, send: (message: Message) => void): Promise<Answered> {
    const shared = this.#shared.get(question.id);
    if (shared) {
      if (--shared.callsLeft === 0) this.#shared.delete(question.id);
      return shared.answered;
    }
    const id = `question-${randomUUID()}`;
    const answered = new Promise<Answered>((resolve) =>
      this.#waiting.set(id, (answer) => resolve({ question, answer })),
    );
    if (question.calls) this.#shared.set(question.id, { answered, callsLeft: question.calls - 1 });
    send(asking(question, id));
    return answered;
  }

  /** Returns whether the message was the answer to one of them. */
  takeAnswer(answer: Message): boolean {
    this.#waiting.get(answer.id)?.(answer);
    return this.#waiting.delete(answer.id);
  }
}
