import type { Command } from "commander";
import { withStoreFlags } from "../flags.js";

export function declarePrune(program: Command): void {
  withStoreFlags(program.command("prune"))
    .description("list the recordings that nothing uses any more, and delete them with --yes")
    .usage("[flags] [-- <command...>]")
    .argument("[command...]", "run this in strict mode, and prune from the pool what it did not use")
    .option("--yes", "delete what is listed")
    .option("--session <name>", "only this session; with a command, the pool (default: default)")
    .option("--repeat <policy>", "next or cycle, for the command")
    .option("--json", "print the report as JSON")
    .passThroughOptions()
    .action(async (command, flags) => (await import("../prune/prune.js")).prune(command, flags));
}
