import type { Command } from "commander";
import { parseNumber } from "../../config/fault-flag.js";
import { withStoreFlags } from "../flags.js";

export function declareCompare(program: Command): void {
  withStoreFlags(program.command("compare"))
    .description("send recorded requests live again, and report what changed")
    .argument("[session...]", "sessions, or folders of sessions (default: all)")
    .option("--model <name>", "ask this model (default: the recorded one)")
    .option("--dry-run", "list the calls, and send nothing")
    .option("--fail-on <aspects>", "exit 1 on a change in: tools,arguments,output,text,ending", (list) =>
      list.split(",").map((aspect) => aspect.trim()),
    )
    .option("--concurrency <count>", "calls at a time (default: 4)", parseNumber)
    .option("--timeout <seconds>", "how long one call may take (default: 600)", parseNumber)
    .option("--upstream <url>", "the real API (default: https://api.openai.com/v1)")
    .option("--provider <name>", "compare the calls recorded at this named upstream")
    .option("--remote-tools", "also send calls in which the model may use an MCP server or a kept container")
    .option("--mode <mode>", "strict, the default when CI is set, refuses to go live; any other allows it")
    .option("--json", "print the report as JSON")
    .action(async (sessions, flags) => (await import("../compare.js")).compare(sessions, flags));
}
