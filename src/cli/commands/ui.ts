import type { Command } from "commander";
import { withListenFlags, withStoreFlags } from "../flags.js";

export function declareUi(program: Command): void {
  withListenFlags(withStoreFlags(program.command("ui")))
    .description("browse the recordings in a web page (default port: 4142), and print its address")
    .action(async (flags) => (await import("../ui.js")).ui(flags));
}
