import type { Command } from "commander";

export function declareExport(program: Command): void {
  program.command("export");
}
