import type { CallItem, Item, ResultItem, Turn, Unresolved } from "../core/turn.js";
import { CallBook, callIdsOf } from "./call-book.js";
import {
  type FingerprintedItem,
  type FingerprintedStep,
  idsOf,
  isBlankAnswer,
  regroupedFingerprints,
} from "./likeness.js";
import type { Link } from "./links.js";

/** What one step added to its conversation. Branches share the ones before their fork. */
export interface Addition {
  step: FingerprintedStep;
  items: (FingerprintedItem & { answers?: CallItem })[];
  turn?: Turn;
  unresolved: Unresolved[];
  /** Further fingerprints under which its items come back. */
  aliases: string[];
}

/** A conversation being rebuilt. It knows what it holds, and so takes from each request only what is new. */
export class Thread {
  readonly additions: Addition[] = [];
  readonly #known = new Set<string>();
  readonly #calls = new CallBook();
  #turns = 0;
  /** Stored in the conversation since the last turn. */
  #waiting: Item[] = [];

  /** A new thread with the first `length` additions of this one. */
  fork(length: number): Thread {
    const thread = new Thread();
    for (const addition of this.additions.slice(0, length)) {
      for (const held of addition.items) thread.#hold(held);
      thread.#close(addition);
    }
    thread.#waiting = [];
    return thread;
  }

  add(step: FingerprintedStep, link: Link | undefined): void {
    const aliases = [...regroupedFingerprints(step.output), ...(link?.restated ? [link.restated] : [])];
    const addition: Addition = { step, items: [], unresolved: [], aliases };
    const missing = step.previousId ?? (step.opensConversation ? undefined : step.conversationId);
    if (missing && (!link || (step.conversationId && link.parent.conversationId !== missing)))
      addition.unresolved.push({ kind: step.previousId ? "response" : "conversation", id: missing });
    if (step.missingStubId && step.missingStubId !== missing)
      addition.unresolved.push({ kind: "response", id: step.missingStubId });
    if (link?.restated) this.#known.add(link.restated);

    const input = [...this.#waiting, ...this.#takeNew(step.input, link?.resent ?? 0, addition)];
    // A compaction gives the user's messages back, along with its summary.
    const repeated = step.turn?.api === "compact" ? step.output.length : 0;
    const output = this.#takeNew(step.output, repeated, addition);
    if (step.turn) {
      addition.turn = { ...step.turn, input, output };
      for (const own of [...input, ...output, ...addition.unresolved]) own.turn = this.#turns;
    }
    this.#waiting = step.turn ? [] : input;
    this.#close(addition);
  }

  #close(addition: Addition): void {
    this.additions.push(addition);
    for (const alias of addition.aliases) this.#known.add(alias);
    if (addition.turn) this.#turns++;
  }

  #hold(held: Addition["items"][number]): void {
    const { item, fingerprint, answers } = held;
    if (item.kind === "call") this.#calls.add(item, fingerprint);
    else if (answers) this.#calls.answer(answers, fingerprint);
    else if (item.kind === "result") this.#known.add(item.callId + fingerprint);
    else
      for (const key of [fingerprint, ...idsOf(held).flatMap((id) => [id, id + fingerprint])])
        this.#known.add(key);
  }

  /** Holds the items that are new, and returns them. The first `resent` are known to be history. */
  #takeNew(items: FingerprintedItem[], resent: number, addition: Addition): Item[] {
    const mayRepeat = resent > 0 || items[0]?.item.origin === "input";
    const echoed = mayRepeat ? this.#calls.recognise(items, resent) : new Map<FingerprintedItem, CallItem>();
    const isKnown = items.map((sent, index) => {
      const keys =
        index < resent ? [sent.fingerprint, ...idsOf(sent)] : idsOf(sent).map((id) => id + sent.fingerprint);
      return mayRepeat && keys.some((key) => this.#known.has(key));
    });
    // The ids as this request uses them, which need not be the model's.
    const named = new Map<string, CallItem>();
    // A result without an id answers the first call of its name that still waits.
    const waiting = new Set<CallItem>();
    const taken: Item[] = [];
    for (const [index, sent] of items.entries()) {
      const { item } = sent;
      let answers: CallItem | undefined;
      if (item.kind === "call") {
        for (const id of callIdsOf(item)) named.set(id, echoed.get(sent) ?? item);
        if (!item.callId) named.set("", echoed.get(sent) ?? item);
        waiting.add(echoed.get(sent) ?? item);
        if (echoed.has(sent)) continue;
      } else if (item.kind === "result") {
        const byName = item.callId ? undefined : [...waiting].find(({ name }) => name === item.raw.name);
        answers = byName ?? named.get(item.callId) ?? this.#calls.callOf(item);
        if (answers) waiting.delete(answers);
        if (mayRepeat && this.#hasResult(item, sent.fingerprint, answers, index < resent)) continue;
        if (answers) item.callId = answers.callId;
        else addition.unresolved.push({ kind: "call", id: item.callId });
        if (answers && this.#calls.answerOf(answers)) answers = undefined;
      } else if (isKnown[index]) continue;
      // Some clients put an empty message beside the calls that they send back. No model said it.
      else if (resent > 0 && isBlankAnswer(item)) continue;
      if (item.kind === "reference") addition.unresolved.push({ kind: "item", id: item.id ?? "" });
      const held = { ...sent, answers };
      this.#hold(held);
      addition.items.push(held);
      taken.push(item);
    }
    return taken;
  }

  #hasResult(
    result: ResultItem,
    fingerprint: string,
    call: CallItem | undefined,
    isHistory: boolean,
  ): boolean {
    const earlier = call && this.#calls.answerOf(call);
    // Clients shorten old results, so in the history any result of an answered call is the same one.
    if (earlier) return isHistory || earlier === fingerprint;
    return !call && isHistory && (!result.callId || this.#known.has(result.callId + fingerprint));
  }
}
