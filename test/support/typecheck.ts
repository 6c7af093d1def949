import { join } from "node:path";
import { startNode } from "./cli.ts";
import { project, repository } from "./setting.ts";

/** What tsc says of a source text, or of files by name, in a user's project. Nothing, when the types hold. */
export async function typeErrorsIn(source) {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    skipLibCheck: true,
    types: ["node"],
  };
  const files = typeof source === "string" ? { "usage.ts": source } : source;
  const cwd = project({ "tsconfig.json": JSON.stringify({ compilerOptions }), ...files });
  const { stdout, stderr } = await startNode([join(repository, "node_modules/typescript/bin/tsc")], { cwd })
    .done;
  return stdout + stderr;
}
