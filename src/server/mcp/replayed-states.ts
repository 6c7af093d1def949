import { randomUUID } from "node:crypto";
import { recentMap } from "../../core/collections.js";
import { isSameJson, type Json } from "../../core/json/values.js";
import type { Message } from "../../dialects/mcp/messages.js";
import { answering, callIn, inputRequiredBy, stateIn, withState } from "../../dialects/mcp/questions.js";

const MAX_REMEMBERED = 1000;

/**
 * In the newer generation, a client sends its answers with a state that the server gave it. A replayed state may have
 * expired, or be signed by a process that has ended. So a call that goes live with one is led through its rounds again.
 */
export class ReplayedStates {
  /** For each call and state, the replayed rounds that led to it. */
  readonly #rounds = recentMap<string, { request: Message; questions?: Json }[]>(MAX_REMEMBERED);

  learn(request: Message, response: Message, isReplayed: boolean): void {
    const { questions, state } = inputRequiredBy(response) ?? {};
    if (state === undefined) return;
    const key = callIn(request) + state;
    if (isReplayed) this.#rounds.set(key, [...this.#roundsBefore(request), { request, questions }]);
    else this.#rounds.delete(key);
  }

  /** Gives the request with a state of today's. If the server no longer asks the same, it gives the server's response. */
  async renew(request: Message, ask: (request: Message) => Promise<Message>): Promise<Message> {
    const rounds = this.#roundsBefore(request);
    if (!rounds[0]) return request;
    let state = stateIn(rounds[0].request);
    for (const round of rounds) {
      const response = await ask(withState(round.request, state, `round-${randomUUID()}`));
      const wanted = inputRequiredBy(response);
      if (!wanted || !isSameJson(wanted.questions, round.questions)) return answering(request, response);
      state = wanted.state;
    }
    return withState(request, state);
  }

  #roundsBefore(request: Message) {
    const state = stateIn(request);
    return (state !== undefined && this.#rounds.get(callIn(request) + state)) || [];
  }
}
