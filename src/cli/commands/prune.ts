import type { Command } from "commander";

export function declarePrune(program: Command): void {
  program.command("prune");
}
