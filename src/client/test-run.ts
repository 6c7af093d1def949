// One run around one test. The Vitest plugin and `withSession` are both built on this.

import type { standbyGuard } from "../config/app-environment.js";
import { RespoolError } from "../core/errors.js";
import { INTERCEPTOR_VARIABLE } from "../core/http/interception.js";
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
  const opening = callProxy<{ id: string; url: string; mode: Mode }>(proxy, "runs", body);
  const { id, url, mode } = await opening.catch((error: unknown) => {
    if (!(error instanceof RespoolError) || error.code !== "bad_config") throw error;
    throw new RespoolError(error.code, error.message.replace("body for /_respool/runs", source));
  });
  return { proxy, id, url, mode, isShared: Boolean(options.pool) };
}

/** Turns the guard on for an offline test in a suite that is not. It stays on, and lets the live tests through. */
export async function guardThisProcess(proxy: string): Promise<void> {
  if (process.env[INTERCEPTOR_VARIABLE]) return;
  const { variables, preloads } = await callProxy<ReturnType<typeof standbyGuard>>(proxy, "guard");
  for (const module of preloads) await import(module);
  Object.assign(process.env, variables);
}

export function finishRun({ proxy, id }: TestRun, ending: FinishOptions): Promise<RunReport> {
  return callProxy(proxy, `runs/${id}/finish?entries=none`, ending);
}

/** The messages of a run's misses and other problems, less those that the test's own errors already show. */
export function unshownProblems(problems: Problem[], shown: readonly string[]): string[] {
  const messages = new Set(problems.map(({ message }) => message));
  return [...messages].filter((message) => !shown.some((text) => text.includes(message)));
}
