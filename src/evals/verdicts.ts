/**
 * The judge's verdicts in one evaluation. The first time that a model's answers lead to a request, it gets the first
 * verdict on that request, the next run number the second, and so on. Equal answers then get equal scores, and no
 * model's verdicts depend on which other models take part.
 */
export class Verdicts<Verdict> {
  readonly #byRequest = new Map<string, { verdicts: Verdict[]; runsByEntrant: Map<string, number[]> }>();

  /** Calls `ask` when no other model has needed this verdict yet. */
  for(request: string, { entrant, run }: { entrant: string; run: number }, ask: () => Verdict): Verdict {
    const known = this.#byRequest.get(request) ?? {
      verdicts: [],
      runsByEntrant: new Map<string, number[]>(),
    };
    this.#byRequest.set(request, known);
    const runs = known.runsByEntrant.get(entrant) ?? [];
    if (!runs.includes(run)) runs.push(run);
    known.runsByEntrant.set(entrant, runs);
    const place = runs.indexOf(run);
    known.verdicts[place] ??= ask();
    return known.verdicts[place];
  }
}
