// An MCP client hands its servers few variables. Those of the processes above still tell what was meant.

import { readFileSync } from "node:fs";
import type { Environment } from "../../core/provider.js";

/** What each process above this one was started with, nearest first. Only Linux shows that. */
export function environmentsOfAncestors(pid = process.ppid): Environment[] {
  try {
    const entries = readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
    const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
    return [
      Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s))),
      ...environmentsOfAncestors(parent),
    ];
  } catch {
    return [];
  }
}
