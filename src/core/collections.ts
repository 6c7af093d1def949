import { LRUCache } from "lru-cache";

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<T, Key>(entries: readonly T[], keyOf: (entry: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const entry of entries) {
    const group = groups.get(keyOf(entry));
    if (group) group.push(entry);
    else groups.set(keyOf(entry), [entry]);
  }
  return groups;
}

/** `Map.prototype.getOrInsertComputed`, which Node 20 lacks. */
export function getOrInsert<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  create: () => NoInfer<Value>,
): Value {
  const known = map.get(key);
  if (known !== undefined) return known;
  const value = create();
  map.set(key, value);
  return value;
}

/** Counts the key once more, and returns its count. */
export function increment<Key>(counts: Map<Key, number>, key: Key): number {
  const count = (counts.get(key) ?? 0) + 1;
  counts.set(key, count);
  return count;
}

export const mapValues = <From, To>(
  object: Readonly<Record<string, From>>,
  change: (value: From, name: string) => To,
): Record<string, To> =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

export const filterEntries = <Value>(
  object: Readonly<Record<string, Value>>,
  keeps: (value: Value, name: string) => boolean,
): Record<string, Value> =>
  Object.fromEntries(Object.entries(object).filter(([name, value]) => keeps(value, name)));

export const withoutNulls = <Value>(object: Record<string, Value>): Record<string, Value> =>
  filterEntries(object, (value) => value != null);

/**
 * A map that forgets the entries that were used longest ago. The limit is given as a size, because with `max` the
 * library would allocate room for all entries at once, and most of these maps stay nearly empty.
 */
export const recentMap = <Key extends {}, Value extends {}>(maxEntries: number): LRUCache<Key, Value> =>
  new LRUCache<Key, Value>({ maxSize: maxEntries, sizeCalculation: () => 1 });
