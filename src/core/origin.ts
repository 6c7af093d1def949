import { hash } from "node:crypto";
import { basename, isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** The same path on any machine: below the working directory it is relative, and elsewhere only its last name counts. */
function portable(path: string): string {
  if (!isAbsolute(path)) return path.replace(/^\.\//, "");
  const near = relative(process.cwd(), path);
  return near.startsWith("..") || isAbsolute(near) ? basename(path) : near.replaceAll(sep, "/");
}

/**
 * Tells the commands and callers of one session apart. Their words may hold a secret, so only 32 bits of a hash are
 * kept.
 */
export const originOf = (words: readonly string[]): string =>
  hash("sha256", JSON.stringify(words.map((word) => word.split("=").map(portable)))).slice(0, 8);

const FILE_IN_STACK = /(?:\(|at (?:async )?)((?:file:\/\/|\/|[A-Za-z]:\\).*?)(?:\?.*?)?:\d+:\d+\)?$/gm;

/** The origin of the code that called `callee`: its files, and the arguments too when it is the process's script. */
export function callerOrigin(callee: (...args: never[]) => unknown): string {
  const trace: { stack?: string } = {};
  Error.captureStackTrace(trace, callee);
  const files = Array.from(String(trace.stack).matchAll(FILE_IN_STACK), ([, file = ""]) =>
    file.startsWith("file:") ? fileURLToPath(file) : file,
  ).filter((file) => !file.includes("node_modules"));
  const [, script = "", ...args] = process.argv;
  const isScript = files.length === 0 || files.some((file) => basename(file).startsWith(basename(script)));
  return originOf([...new Set(files), ...(isScript ? args : [])]);
}
