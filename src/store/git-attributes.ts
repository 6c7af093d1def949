import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { orNothing } from "../core/errors.js";
import { MANIFEST_FILE, TRANSCRIPT_FILE } from "./names.js";

const HEADING =
  "# respool: git keeps these files whole in a merge, and the next run of the tests sorts them out.";

/** A recording is known by its key, since the folder may hold the user's own JSON too. */
const ATTRIBUTES = {
  [`*.${"?".repeat(20)}*.json`]: "-merge linguist-generated",
  [MANIFEST_FILE]: "-merge linguist-generated",
  [TRANSCRIPT_FILE]: "-merge",
};

/** Adds a line for each pattern that has none. What the user wrote there stays. */
function addMissingLines(path: string): void {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const patterns = new Set(text.split("\n").map((line) => line.trim().split(/\s/)[0]));
  const lines = Object.entries(ATTRIBUTES).flatMap(([pattern, attributes]) =>
    patterns.has(pattern) ? [] : `${pattern} ${attributes}`,
  );
  if (lines.length === 0) return;
  const start = text === "" || text.endsWith("\n") ? "" : "\n";
  appendFileSync(path, `${start}${[HEADING, ...lines].join("\n")}\n`);
}

/** Keeps the `.gitattributes` of the recordings folder. */
export function keepGitAttributes(root: string): void {
  // The recordings are safe without it, so a file that cannot be written is no reason to fail a run.
  orNothing(() => addMissingLines(join(root, ".gitattributes")));
}
