import type { Command } from "commander";
import { withStoreFlags } from "../flags.js";

export function declareImport(program: Command): void {
  withStoreFlags(program.command("import"))
    .description("turn VCR cassettes and HAR files into recordings")
    .argument("<file...>", "cassettes, HAR files, or folders of them")
    .option("--session <name>", "put everything in this session (default: a session named after each file)")
    .option("--upstream <url>", "the base URL whose requests are imported, beside https://api.openai.com/v1")
    .option("--record-errors", "also import 401, 403, 408, 409, 429 and 5xx")
    .option("--note <text>", "text to store in each recording (default: the name of its file)")
    .option("--json", "print the report as JSON")
    .action(async (files, flags) => (await import("../import.js")).importFiles(files, flags));
}
