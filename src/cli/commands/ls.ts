import type { Command } from "commander";

export function declareLs(program: Command): void {
  program.command("ls");
}
