import { hash } from "node:crypto";
import type { RunnerTask, RunnerTestFile } from "vitest";
import { RespoolError } from "../../core/errors.js";
import type { TestSettings } from "../test-settings.js";

const MAX_NAME_LENGTH = 300;

const shortened = (name: string): string =>
  name.length <= MAX_NAME_LENGTH
    ? name
    : `${name.slice(0, MAX_NAME_LENGTH).toWellFormed()}… ${hash("sha256", name).slice(0, 12)}`;

export const moduleSession = (filePath: string): string => shortened(`${filePath}/(module)`);

export interface NamedTask {
  task: RunnerTask;
  /** The file and the titles that lead to the task. */
  path: string;
  /** A suite's is for its `beforeAll` and `afterAll`. */
  session: string;
}

/**
 * Names a file and every task in it. Equal names are numbered in the order in which they were declared,
 * skipped tests included, so that a filter or a shuffle renames nothing.
 */
export function placeTasks(file: RunnerTestFile, filePath: string): NamedTask[] {
  const lastNumbers = new Map([[moduleSession(filePath), 1]]);
  const distinct = (name: string): string => {
    let number = lastNumbers.get(name) ?? 1;
    let free = name;
    while (lastNumbers.has(free)) free = `${name} (${++number})`;
    lastNumbers.set(free, 1).set(name, number);
    return free;
  };
  const place = (task: RunnerTask, path: string): NamedTask[] =>
    task.type === "suite"
      ? [
          { task, path, session: distinct(shortened(`${path}/(hooks)`)) },
          ...task.tasks.flatMap((child) => place(child, `${path}/${child.name}`)),
        ]
      : [{ task, path, session: distinct(shortened(path)) }];
  return place(file, filePath);
}

/** Vitest merges `meta` only one level deep, so a test's own settings would hide all of its suite's. */
export function settingsOf(task: RunnerTask): TestSettings {
  const own = (task.meta as { respool?: TestSettings }).respool ?? {};
  if (typeof own !== "object") {
    throw new RespoolError("bad_config", 'Invalid meta.respool. Give an object, such as { mode: "off" }.');
  }
  return { ...(task.suite && settingsOf(task.suite)), ...own };
}

export const runsAlone = (task: RunnerTask): boolean =>
  !task.concurrent && (!task.suite || runsAlone(task.suite));
