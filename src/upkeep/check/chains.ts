import type { Links } from "../../core/dialect.js";
import type { Recording } from "../../core/recording.js";
import { linksOf } from "../../dialects/index.js";
import { IdIndex } from "../../store/id-index.js";
import type { SessionStore } from "../../store/store.js";

/** The turns of one session that carry on from each other by id. It reads the session only once it has a reason to. */
export class Chains {
  readonly #links = new Map<string, Links>();
  readonly #followers = new IdIndex();

  constructor(
    private readonly session: SessionStore,
    private readonly obsolete: ReadonlySet<string>,
  ) {}

  /** The first old turn that was cut off when `record` wrote this recording and stopped before the end of the chain. */
  cutOffBy(recording: Recording): string | undefined {
    if (!Array.isArray(recording.replaces)) return undefined;
    if (this.#links.size === 0) this.#read();
    const [old, renewed] = [this.#turnsAfter(recording.replaces), this.#turnsAfter(linksOf(recording).ids)];
    return old.length > renewed.length ? old[0]?.[0] : undefined;
  }

  #read(): void {
    for (const file of this.session.files().filter((name) => !this.obsolete.has(name))) {
      const links = linksOf(this.session.readIfSound(file));
      this.#links.set(file, links);
      this.#followers.set(file, links.buildsOn);
    }
  }

  /** The files that follow those ids, one list for each further turn. */
  #turnsAfter(first: string[]): string[][] {
    const [turns, seen]: [string[][], Set<string>] = [[], new Set()];
    for (let ids = first; ; ) {
      const files = [...new Set(ids.flatMap((id) => this.#followers.holdersOf(id)))].filter(
        (file) => !seen.has(file),
      );
      if (files.length === 0) return turns;
      turns.push(files);
      for (const file of files) seen.add(file);
      ids = files.flatMap((file) => this.#links.get(file)?.ids ?? []);
    }
  }
}
