import type { Command } from "commander";

export function declareUi(program: Command): void {
  program.command("ui");
}
