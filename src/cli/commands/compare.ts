import type { Command } from "commander";

export function declareCompare(program: Command): void {
  program.command("compare");
}
