// On Windows a virus scanner or an indexer opens each new file for a moment, and it cannot be renamed or deleted meanwhile.

import { renameSync, rmSync } from "node:fs";
import { hasCode } from "../errors.js";

const BUSY_CODES = ["EPERM", "EBUSY", "EACCES", "ENOTEMPTY"];
const PAUSES_MS = [5, 10, 20, 40, 80, 160, 320, 640, 1280];

export const sleepSync = (ms: number): void =>
  void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

export function retryWhileBusy(change: () => void, platform = process.platform, pause = sleepSync): void {
  for (const ms of platform === "win32" ? PAUSES_MS : []) {
    try {
      change();
      return;
    } catch (error) {
      if (!hasCode(error, ...BUSY_CODES)) throw error;
      pause(ms);
    }
  }
  change();
}

export const renameFile = (from: string, to: string): void => retryWhileBusy(() => renameSync(from, to));

export const removeFile = (path: string): void => retryWhileBusy(() => rmSync(path, { force: true }));

export const removeFolder = (path: string): void =>
  retryWhileBusy(() => rmSync(path, { recursive: true, force: true }));
