// One run around one test. The Vitest plugin and `withSession` are both built on this.

import { RespoolError } from "../core/errors.js";
import type { Mode } from "../core/modes.js";
import type { BriefReport, Problem, RunReport } from "../runs/journal.js";
import type { FinishOptions, RunOptions } from "../runs/options.js";
import { LATE_PREFIX, type Reservation } from "../runs/reservations.js";
import { valuesOfEnvironment } from "./environment-values.js";
import { callProxy } from "./proxy.js";
import type { RunWatcher } from "./scope.js";

export interface TestRun {
  /** The proxy's URL without `/v1`. */
  proxy: string;
  id: string;

  mode: Mode;
  isShared: boolean;
}

/** `url` is the run's own base URL. `source` is where the user wrote the options, for the error about a wrong one. */
export async function openRun(
  proxy: string,
  options: RunOptions,
  source: string,
): Promise<TestRun & { url: string }> {
  const body = { ...options, ...valuesOfEnvironment(process.env) };
  const { id, url, mode } = await callProxy<{ id: string; url: string; mode: Mode }>(
    proxy,
    "runs",
    body,
  ).catch((error: unknown) => {
    if (!(error instanceof RespoolError) || error.code !== "bad_config") throw error;
    throw new RespoolError(error.code, error.message.replace("body for /_respool/runs", source));
  });
  return { proxy, id, url, mode, isShared: Boolean(options.pool) };
}

/** A run that the proxy opens with its first request. */
export class ReservedRun implements TestRun, RunWatcher {
  readonly isShared = false;
  readonly id: string;
  #taken = 0;
  #replayed = 0;
  #hasEnded = false;

  constructor(
    readonly proxy: string,
    readonly mode: Mode,
    private readonly reservation: Reservation,
  ) {
    this.id = reservation.id;
  }

  /** The only way in which the id may reach a request, a child process or the test. */
  takeId(): string {
    this.#taken++;
    return this.#hasEnded ? LATE_PREFIX + this.id : this.id;
  }

  replayed(): void {
    this.#replayed++;
  }

  /** Says when the proxy must be asked to finish the run: now, if that could find a problem. */
  end(): "now" | "later" | "never" {
    const { isStored, onlyReports } = this.reservation;
    const isEmpty = this.#taken === 0 && !isStored;
    this.#hasEnded = isEmpty || (onlyReports && this.#taken === this.#replayed);
    if (isEmpty) return "never";
    return this.#hasEnded ? "later" : "now";
  }
}

/** One call for many runs, by their sessions. They last as long as `owner`. */
export async function reserveRuns(
  { proxy, id }: TestRun,
  sessions: string[],
  options: RunOptions & { mode: Mode },
): Promise<Map<string | undefined, ReservedRun>> {
  const body = { ...options, ...valuesOfEnvironment(process.env), sessions };
  const { runs } = await callProxy<{ runs: Reservation[] }>(proxy, `runs/${id}/reserve`, body);
  return new Map(runs.map((run, index) => [sessions[index], new ReservedRun(proxy, options.mode, run)]));
}

/** After a pass, `record` drops the recordings that the run did not use. In a shared session another test needs them. */
const optionsFor = ({ isShared }: TestRun, ending: FinishOptions): FinishOptions => ({
  ...ending,
  passed: ending.passed && !isShared,
});

export const finishRun = (run: TestRun, ending: FinishOptions): Promise<RunReport> =>
  callProxy(run.proxy, `runs/${run.id}/finish`, optionsFor(run, ending));

export type EndedRun = FinishOptions & { run: TestRun };

/** One call for many runs. Their reports come in the same order. */
export async function finishRuns(proxy: string, ended: EndedRun[], prune: boolean): Promise<BriefReport[]> {
  const runs = ended.map(({ run, ...ending }) => ({ id: run.id, prune, ...optionsFor(run, ending) }));
  return (await callProxy<{ reports: BriefReport[] }>(proxy, "suite/finish", { runs })).reports;
}

/** The messages of a run's misses and other problems, less those that the test's own errors already show. */
export function unshownProblems(problems: Problem[], shown: readonly string[]): string[] {
  const messages = new Set(problems.map(({ message }) => message));
  return [...messages].filter((message) => !shown.some((text) => text.includes(message)));
}
