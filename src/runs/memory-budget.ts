import { getHeapStatistics } from "node:v8";
import { LRUCache } from "lru-cache";

/** What a string costs beside its characters. */
const STRING_OVERHEAD = 40;

export function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length + STRING_OVERHEAD;
  let size = 1;
  if (typeof value === "object" && value) for (const member of Object.values(value)) size += sizeOf(member);
  return size;
}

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
