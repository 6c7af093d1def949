import type { Command } from "commander";
import { withStoreFlags } from "../flags.js";

export function declareRekey(program: Command): void {
  withStoreFlags(program.command("rekey"))
    .description(
      "apply the config's key, ignore, variables, secrets and sanitize to stored recordings, offline",
    )
    .argument("[session...]", "only these sessions")
    .option("--dry-run", "report what would change, and change nothing")
    .option("--json", "print the report as JSON")
    .action(async (names, flags) => (await import("../rekey.js")).rekey(names, flags));
}
