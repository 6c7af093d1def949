import type { Command } from "commander";

export function declareImport(program: Command): void {
  program.command("import");
}
