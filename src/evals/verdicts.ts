import { getOrInsert } from "../core/collections.js";

/**
 * The judge's verdicts in one evaluation. Several of a model's runs may lead to the same request to the judge. The first
 * of them gets the first verdict on that request, the second gets the second, and so on. Equal answers then get equal
 * scores, and no model's verdicts depend on which other models take part.
 */
export class Verdicts<Verdict> {
  readonly #byRequest = new Map<string, { verdicts: Verdict[]; runsByEntrant: Map<string, number[]> }>();

  /** Calls `ask` when no other model has needed this verdict yet. */
  for(request: string, { entrant, run }: { entrant: string; run: number }, ask: () => Verdict): Verdict {
    const known = getOrInsert(this.#byRequest, request, () => ({ verdicts: [], runsByEntrant: new Map() }));
    const runs = getOrInsert(known.runsByEntrant, entrant, () => []);
    if (!runs.includes(run)) runs.push(run);
    const place = runs.indexOf(run);
    known.verdicts[place] ??= ask();
    return known.verdicts[place];
  }
}
