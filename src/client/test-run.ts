// One run around one test. The Vitest plugin and `withSession` are both built on this.

import { RespoolError } from "../core/errors.js";
import type { Mode } from "../core/modes.js";
import type { FinishOptions, RunOptions } from "../runs/options.js";
import type { Problem, RunReport } from "../runs/report/journal.js";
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

export function finishRun({ proxy, id }: TestRun, ending: FinishOptions): Promise<RunReport> {
  return callProxy(proxy, `runs/${id}/finish?entries=none`, ending);
}

/** The messages of a run's misses and other problems, less those that the test's own errors already show. */
export function unshownProblems(problems: Problem[], shown: readonly string[]): string[] {
  const messages = new Set(problems.map(({ message }) => message));
  return [...messages].filter((message) => !shown.some((text) => text.includes(message)));
}
