import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { recordingsIn } from "./setting.ts";

/** Adds fields to the recordings whose path holds `word`. */
export function amend(dir, word, fields) {
  for (const file of recordingsIn(dir).filter((file) => file.includes(word))) {
    const recording = JSON.parse(readFileSync(join(dir, file), "utf8"));
    writeFileSync(join(dir, file), `${JSON.stringify({ ...recording, ...fields }, null, 2)}\n`);
  }
}

export const markAccepted = (dir, word) =>
  amend(dir, word, { accepted: { from: "0".repeat(20), changed: ["instructions"] } });
