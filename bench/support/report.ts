import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir, totalmem } from "node:os";
import { join } from "node:path";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const megabytes = (bytes) => bytes / 1e6;
export const figure = (value) => Number(value.toPrecision(3)).toLocaleString("en-US");
export const printRow = (cells) => console.log(`| ${cells.join(" | ")} |`);

export function printHeader(cells) {
  const machine = `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`Node ${process.versions.node}, ${process.platform}, ${machine}\n`);
  printRow(cells);
  console.log(`${"|---".repeat(cells.length)}|`);
}

const scratch = mkdtempSync(join(tmpdir(), "respool-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
export const scratchDir = () => mkdtempSync(join(scratch, "case-"));

/** Runs the parts that the command line names, or all. */
export async function runParts(parts, named = process.argv.slice(2)) {
  const unknown = named.find((name) => !Object.hasOwn(parts, name));
  if (unknown) throw new Error(`No part is named ${unknown}. Choose from: ${Object.keys(parts).join(", ")}`);
  for (const name of named.length ? named : Object.keys(parts)) await parts[name]();
}
