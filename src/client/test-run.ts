// One run around one test. The Vitest plugin and `withSession` are both built on this.

import { RespoolError } from "../core/errors.js";
import type { RunReport } from "../pipeline/journal.js";
import type { Mode } from "../pipeline/modes.js";
import type { FinishOptions, RunOptions } from "../pipeline/options.js";
import { LATE_PREFIX } from "../pipeline/reservations.js";
import { valuesOfEnvironment } from "./environment-values.js";
import { callProxy } from "./proxy.js";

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
export class ReservedRun implements TestRun {
  readonly isShared = false;
  #isNamed = false;
  #isDropped = false;

  constructor(
    readonly proxy: string,
    readonly id: string,
    readonly mode: Mode,
    /** Its session has files, which a test that sends nothing has left unused. */
    private readonly isStored: boolean,
  ) {}

  /** The only way in which the id may reach a request, a child process or the test. */
  readonly takeId = (): string => {
    this.#isNamed = true;
    return this.#isDropped ? LATE_PREFIX + this.id : this.id;
  };

  /** Ends the run without a call, if finishing it could find nothing. */
  dropIfUnused(): boolean {
    this.#isDropped = !this.#isNamed && !this.isStored;
    return this.#isDropped;
  }
}

/** One call for many runs, by their sessions. They last as long as `owner`. */
export async function reserveRuns(
  { proxy, id }: TestRun,
  sessions: string[],
  options: RunOptions & { mode: Mode },
): Promise<Map<string | undefined, ReservedRun>> {
  const body = { ...options, ...valuesOfEnvironment(process.env), sessions };
  const { runs } = await callProxy<{ runs: { id: string; isStored: boolean }[] }>(
    proxy,
    `runs/${id}/reserve`,
    body,
  );
  return new Map(
    runs.map((run, index) => [sessions[index], new ReservedRun(proxy, run.id, options.mode, run.isStored)]),
  );
}

/** After a pass, `record` drops the recordings that the run did not use. In a shared session another test needs them. */
export const finishRun = ({ proxy, id, isShared }: TestRun, ending: FinishOptions): Promise<RunReport> =>
  callProxy(proxy, `runs/${id}/finish`, { ...ending, passed: ending.passed && !isShared });

/** The messages of a run's misses and other problems, less those that the test's own errors already show. */
export function unshownProblems({ problems }: RunReport, shown: readonly string[]): string[] {
  const messages = new Set(problems.map(({ message }) => message));
  return [...messages].filter((message) => !shown.some((text) => text.includes(message)));
}
