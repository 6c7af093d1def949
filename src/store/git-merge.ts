import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";

/** For each folder, the file in which git keeps the message of a commit that a conflict has held up. */
const messageFiles = new Map<string, string | undefined>();

/** Whether the repository that holds `folder` has stopped in a merge, a rebase, a cherry-pick or a revert. */
export function isMerging(folder: string): boolean {
  if (!messageFiles.has(folder)) {
    const git = spawnSync("git", ["rev-parse", "--git-path", "MERGE_MSG"], { cwd: folder, encoding: "utf8" });
    messageFiles.set(folder, git.status === 0 ? resolve(folder, git.stdout.trim()) : undefined);
  }
  const file = messageFiles.get(folder);
  return file !== undefined && existsSync(file);
}
