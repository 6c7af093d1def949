import { AsyncLocalStorage } from "node:async_hooks";
import type { ToolBegin, ToolDecision, ToolEnd } from "../replay/tools/tool-messages.js";
import { processWide } from "./scope.js";

/** Where a wrapped tool's executions are looked up and stored. */
export interface ToolBackend {
  begin(call: ToolBegin): Promise<ToolDecision>;
  end(end: ToolEnd): Promise<{ file?: string }>;
}

export interface ServedRecording {
  status: "recorded" | "replayed";
  file: string;
}

/** What surrounds a wrapped tool's call: a harness run, or another wrapped tool. */
export interface ToolHost {
  /** Where tools go when there is no proxy, in place of the process's own run. */
  localBackend?(): Promise<ToolBackend>;
  /** Told of misses and other failures of respool's own, which the app may swallow. */
  onFailure?(error: unknown): void;
  onServed?(name: string, served: ServedRecording): void;
  /** The tool whose execution is being recorded. */
  recording?: { name: string; running: boolean };
}

const hosts = processWide("toolHosts", () => new AsyncLocalStorage<ToolHost>());

export const currentHost = (): ToolHost => hosts.getStore() ?? {};

/** Runs `fn` with `host` laid over the current one. */
export const withHost = <T>(host: ToolHost, fn: () => T): T => hosts.run({ ...currentHost(), ...host }, fn);

/** Whether this process runs the tests of Vitest or Jest. Their variables would also say so in its children. */
export const isInTestWorker = (): boolean =>
  "__vitest_worker__" in globalThis || Symbol.for("$$jest-matchers-object") in globalThis;
