import { parseArgs } from "node:util";
import { shellCommand } from "../core/system/shell.js";

/** The flags of this vitest process without which another would not find the same tests. */
export function locatingFlags(): string[] {
  const options = { config: { type: "string", short: "c" }, root: { type: "string", short: "r" } } as const;
  const { values } = parseArgs({ options, strict: false });
  return Object.keys(options).flatMap((name) => {
    const value = values[name];
    return typeof value === "string" ? [`--${name}`, value] : [];
  });
}

/** `-u` comes last, because it would take a file for its value. */
export const updateCommand = (args: string[]): string =>
  shellCommand(["npx", "vitest", "run", ...args, "-u"]);
