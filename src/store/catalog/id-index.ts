/** Which files of one folder name which ids. */
export class IdIndex {
  readonly files = new Map<string, readonly string[]>();
  readonly #holders = new Map<string, Set<string>>();

  holdersOf(id: string): string[] {
    return [...(this.#holders.get(id) ?? [])];
  }

  /** Each file is added once. When files change, the index is built anew. */
  set(file: string, ids: readonly string[]): void {
    this.files.set(file, ids);
    for (const id of ids) this.#holders.set(id, (this.#holders.get(id) ?? new Set<string>()).add(file));
  }
}
