import type { Command } from "commander";
import { withStoreFlags } from "../flags.js";

export function declareCheck(program: Command): void {
  withStoreFlags(program.command("check"))
    .description("fail on damaged recordings, secrets in them, and keys that no longer fit the config")
    .argument("[file or session...]", "check only these; other kinds of file are skipped")
    .option("--max-age <age>", "also fail on recordings older than this, such as 90d, 12w or 36h")
    .option("--json", "print the report as JSON")
    .action(async (names, flags) => (await import("../check.js")).check(names, flags));
}
