/** Which files of one folder name which ids. */
export class IdIndex {
  readonly files = new Map<string, readonly string[]>();
  readonly #holders = new Map<string, Set<string>>();

  holdersOf(id: string): string[] {
    return [...(this.#holders.get(id) ?? [])];
  }

  set(file: string, ids: readonly string[]): void {
    this.forget(file);
    this.files.set(file, ids);
    for (const id of ids) this.#holders.set(id, (this.#holders.get(id) ?? new Set<string>()).add(file));
  }

  forget(file: string): void {
    for (const id of this.files.get(file) ?? []) {
      this.#holders.get(id)?.delete(file);
      if (this.#holders.get(id)?.size === 0) this.#holders.delete(id);
    }
    this.files.delete(file);
  }
}
