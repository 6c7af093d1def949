import type { Message } from "../../dialects/mcp/messages.js";
import { type Answered, isSameQuestion } from "../../dialects/mcp/questions.js";

/** A question of the real server's with its answer. The times only say what came first. */
export interface TimedAnswer extends Answered {
  askedAt: number;
  answeredAt: number;
}

/** What the server sent until it had an answer from the client. The last round of a call has no questions. */
export interface Round {
  notifications: Message[];
  answered: Answered[];
}

/** What passes between the real server and the client during one live call. */
export class CallLog {
  #notifications: { message: Message; at: number }[] = [];
  readonly #answered: TimedAnswer[] = [];

  /** `replayed` are the questions that the client answered before the call went live. The server will ask them again. */
  constructor(private readonly replayed: Answered[]) {}

  notified(message: Message): void {
    this.#notifications.push({ message, at: performance.now() });
  }

  add(answered: TimedAnswer): void {
    this.#answered.push(answered);
  }

  earlierAnswersTo(asked: Message): Answered[] {
    return this.replayed.filter(({ question }) => isSameQuestion(question, asked));
  }

  /** The server has got to a question that was replayed, so what it sent up to there is recorded already. */
  caughtUp(): void {
    this.#notifications = [];
  }

  /** A round ends with the first answer, since whatever the server sends afterwards may depend on that. */
  rounds(): Round[] {
    const rounds: (Round & { endsAt: number })[] = [];
    for (const answered of this.#answered.toSorted((a, b) => a.askedAt - b.askedAt)) {
      const round = rounds.at(-1);
      if (round && answered.askedAt < round.endsAt) {
        round.answered.push(answered);
        round.endsAt = Math.min(round.endsAt, answered.answeredAt);
      } else rounds.push({ notifications: [], answered: [answered], endsAt: answered.answeredAt });
    }
    rounds.push({ notifications: [], answered: [], endsAt: Infinity });
    for (const { message, at } of this.#notifications)
      rounds.find(({ endsAt }) => at < endsAt)?.notifications.push(message);
    return rounds;
  }
}
