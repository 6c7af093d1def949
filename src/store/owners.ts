import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Owner } from "./manifest.js";

/** Ignores white space, so that a CRLF checkout agrees. */
export const testFileDigest = (path: string): string =>
  hash("sha256", readFileSync(path, "utf8").replace(/\s/g, "")).slice(0, 12);

/** Why a session's test is known to exist no more, if it is. `root` is the recordings folder. */
export function whyGone(
  root: string,
  { file, config, absentFrom }: Owner,
): "file_gone" | "test_gone" | undefined {
  const path = resolve(root, file);
  if (!existsSync(path))
    return config !== undefined && existsSync(resolve(root, config)) ? "file_gone" : undefined;
  // An edit since then may have brought the test back.
  return absentFrom !== undefined && absentFrom === testFileDigest(path) ? "test_gone" : undefined;
}
