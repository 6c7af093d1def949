import type { Command } from "commander";

export function declareRekey(program: Command): void {
  program.command("rekey");
}
