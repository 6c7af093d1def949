import type { Command } from "commander";

export function declareShow(program: Command): void {
  program.command("show");
}
