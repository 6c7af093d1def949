import { type Command, Option } from "commander";
import { withStoreFlags } from "../flags.js";

export function declareExport(program: Command): void {
  withStoreFlags(program.command("export"))
    .description(
      "write sessions as JSONL: an EvaluationRow for each conversation, or a HarnessRun for each session",
    )
    .argument("[session...]", "names or folders (default: every session)")
    .addOption(
      new Option("--format <format>", "what each line is").choices(["rows", "harness"]).default("rows"),
    )
    .option(
      "--response-id <id>",
      "only the conversation that ends in this response; repeat it for more",
      (ids: string, earlier: string[] = []) => [...earlier, ...ids.split(",")],
    )
    .option("-o, --output <file>", "the file to write (default: stdout)")
    .action(async (sessions, flags) => (await import("../export.js")).exportSessions(sessions, flags));
}
