import { join } from "node:path";
import { startNode } from "./cli.ts";
import { project, repository } from "./setting.ts";

/** What tsc says of one file in a user's project. Nothing, when its types hold. */
export async function typeErrorsIn(source) {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    skipLibCheck: true,
    types: ["node"],
  };
  const cwd = project({ "tsconfig.json": JSON.stringify({ compilerOptions }), "usage.ts": source });
  const { stdout, stderr } = await startNode([join(repository, "node_modules/typescript/bin/tsc")], { cwd })
    .done;
  return stdout + stderr;
}
