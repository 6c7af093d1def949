import { getOrInsert } from "../core/collections.js";
import type { CallItem, ResultItem } from "../core/turn.js";
import { toolFamily } from "../dialects/items/read.js";
import { type FingerprintedItem, idsOf } from "./likeness.js";

export const callIdsOf = ({ callId, id }: CallItem): string[] => [callId, id ?? ""].filter(Boolean);

/** The calls of one conversation, and which of them have their result. */
export class CallBook {
  readonly #echoes = new Map<string, CallItem[]>();
  readonly #byId = new Map<string, CallItem>();
  /** For results that name no call: each family's calls, and how many of the first are answered. */
  readonly #queues = new Map<string, { calls: CallItem[]; next: number }>();
  readonly #answers = new Map<CallItem, string>();

  add(call: CallItem, fingerprint: string): void {
    for (const key of [...idsOf({ item: call, fingerprint }), fingerprint])
      getOrInsert(this.#echoes, key, () => []).push(call);
    for (const id of callIdsOf(call)) this.#byId.set(id, call);
    getOrInsert(this.#queues, toolFamily(call.type), () => ({ calls: [], next: 0 })).calls.push(call);
  }

  answer(call: CallItem, fingerprint: string): void {
    this.#answers.set(call, fingerprint);
  }

  /** The fingerprint of the call's result, if it has one. */
  answerOf(call: CallItem): string | undefined {
    return this.#answers.get(call);
  }

  callOf({ callId, type }: ResultItem): CallItem | undefined {
    if (callId) return this.#byId.get(callId);
    const queue = this.#queues.get(toolFamily(type));
    while (queue && this.#answers.has(queue.calls[queue.next] as CallItem)) queue.next++;
    return queue?.calls[queue.next];
  }

  /**
   * Which known call each call in a request stands for. Ids decide, and within the first `resent` items
   * likeness does too. It works from the end, because a history is trimmed at its start.
   */
  recognise(input: FingerprintedItem[], resent: number): Map<FingerprintedItem, CallItem> {
    const found = new Map<FingerprintedItem, CallItem>();
    const claimed = new Set<CallItem>();
    const cursors = new Map<string, number>();
    const claim = (sent: FingerprintedItem, key: string): void => {
      if (found.has(sent)) return;
      const calls = this.#echoes.get(key) ?? [];
      let at = cursors.get(key) ?? calls.length - 1;
      while (claimed.has(calls[at] as CallItem)) at--;
      cursors.set(key, at);
      const call = calls[at];
      if (!call) return;
      claimed.add(call);
      found.set(sent, call);
    };
    const callsIn = (items: FingerprintedItem[]): FingerprintedItem[] =>
      items.filter(({ item }) => item.kind === "call").reverse();
    const history = callsIn(input.slice(0, resent));
    for (const sent of [...history, ...callsIn(input.slice(resent))])
      for (const id of idsOf(sent)) claim(sent, id);
    for (const sent of history) claim(sent, sent.fingerprint);
    return found;
  }
}
