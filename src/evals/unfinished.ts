// A run that breaks off writes no results, and the pass of the run before must not stand in for it.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { projectSecrets } from "../config/settings.js";
import { messageOf } from "../core/errors.js";
import { asObject, parseJson } from "../core/json/values.js";
import { writeLeaderboard } from "./report.js";
import { LEADERBOARD_FILE, type Leaderboard } from "./results.js";

const UNFINISHED = "The latest run has not finished. The scores are those of an earlier run.";

async function storedLeaderboard(dir: string): Promise<Leaderboard | undefined> {
  const stored = asObject(parseJson(await readFile(join(dir, LEADERBOARD_FILE), "utf8").catch(() => "")));
  // A damaged file has no verdict to withdraw, and neither has one of release 0.1.
  const isWhole = [stored?.failures, stored?.notes, stored?.models].every(Array.isArray);
  return isWhole ? (stored as unknown as Leaderboard) : undefined;
}

async function describe(error: unknown, keys: string[]): Promise<string> {
  // Without the project's secrets, as when its config is broken, the message cannot be redacted.
  const secrets = await projectSecrets(keys).catch(() => undefined);
  return secrets?.text(messageOf(error)) ?? "The project's config could not be loaded.";
}

/**
 * Withdraws the verdict in `dir` until `run` has written its own, so that even a killed run leaves no pass.
 * The earlier scores stay. `keys` are the API keys that the evaluation was given.
 */
export async function withVerdictWithdrawn<T>(
  dir: string,
  keys: string[],
  run: () => Promise<T>,
): Promise<T> {
  const earlier = await storedLeaderboard(dir);
  if (earlier)
    await writeLeaderboard(dir, { ...earlier, passed: false, unfinished: true, failures: [UNFINISHED] });
  try {
    return await run();
  } catch (error) {
    const stored = await storedLeaderboard(dir);
    if (stored?.unfinished || stored?.passed) {
      const failures = [...stored.failures, await describe(error, keys)];
      await writeLeaderboard(dir, { ...stored, passed: false, failures });
    }
    throw error;
  }
}
