import { getHeapStatistics } from "node:v8";
import { LRUCache } from "lru-cache";
import { type Json, stringsOf } from "../core/json.js";

/** What a string costs beside its characters. */
const STRING_OVERHEAD = 40;

export const sizeOf = (value: object): number =>
  stringsOf(value as Json).reduce((sum, text) => sum + text.length + STRING_OVERHEAD, 1);

export const shareOfHeap = (share: number): number => Math.floor(getHeapStatistics().heap_size_limit * share);

/** Keeps what its holders hold under a total size, by having those that grew longest ago let go. */
export class MemoryBudget<Holder extends object> {
  readonly #sizes: LRUCache<Holder, number>;

  constructor(
    private readonly maxSize: number,
    private readonly letGo: (holder: Holder) => void,
  ) {
    this.#sizes = new LRUCache({
      maxSize,
      sizeCalculation: (size) => size,
      dispose: (_size, holder, reason) => reason === "evict" && letGo(holder),
    });
  }

  add(holder: Holder, size: number): void {
    const total = (this.#sizes.peek(holder) ?? 0) + size;
    this.forget(holder);
    if (total > this.maxSize) this.letGo(holder);
    else this.#sizes.set(holder, total);
  }

  forget(holder: Holder): void {
    this.#sizes.delete(holder);
  }
}
