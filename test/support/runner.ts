// A user's tests under `respool run`, with any test runner.
import { cpSync } from "node:fs";
import { basename } from "node:path";
import { respool } from "./cli.ts";
import { project } from "./setting.ts";
import { vitestEnvironment } from "./vitest-project.ts";

/** Without `upstream` the run is as in CI. `output` has stdout and stderr. */
export async function runBehind(cwd, command, { upstream, flags = [], env } = {}) {
  const result = await respool(["run", ...flags, "--", ...command], {
    cwd,
    env: { ...vitestEnvironment(upstream), ...env },
  });
  return { ...result, output: result.stdout + result.stderr };
}

/** The project in another folder, as a colleague's checkout would have it. */
export function checkedOutElsewhere(dir) {
  const copy = project();
  const filter = (path) => !["node_modules", "__pycache__", ".pytest_cache"].includes(basename(path));
  cpSync(dir, copy, { recursive: true, filter });
  return copy;
}
