import type { Command } from "commander";
import { withStoreFlags } from "../flags.js";

export function declareLs(program: Command): void {
  withStoreFlags(program.command("ls"))
    .description("list the sessions, with their calls, models, tokens and age")
    .argument("[words...]", "only sessions whose name, model or text holds every word")
    .option("--json", "print JSON")
    .action(async (words, flags) => (await import("../ls.js")).ls(words, flags));
}
