import type { Command } from "commander";
import { withStoreFlags } from "../flags.js";

export function declareShow(program: Command): void {
  withStoreFlags(program.command("show"))
    .description("print a session's conversations")
    .argument("[session]", "its name or its folder (default: the only session, or as --session)")
    .option("--session <name>", "the same as the argument (default: default)")
    .option("--json", "print the transcript as JSON")
    .action(async (session, flags) => (await import("../show.js")).show(session, flags));
}
