#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { RespoolError } from "../core/errors.js";
import { declareCheck } from "./commands/check.js";
import { declareCompare } from "./commands/compare.js";
import { declareExport } from "./commands/export.js";
import { declareImport } from "./commands/import.js";
import { declareLs } from "./commands/ls.js";
import { declarePrune } from "./commands/prune.js";
import { declareRekey } from "./commands/rekey.js";
import { declareShow } from "./commands/show.js";
import { declareUi } from "./commands/ui.js";
import { withProxyFlags } from "./flags.js";
import { say } from "./output.js";

// Each command's code is loaded when it runs, so that none slows the start of another.
const program = new Command("respool")
  .description("Record OpenAI traffic once, and replay it offline.")
  .version(createRequire(import.meta.url)("../../package.json").version)
  .enablePositionalOptions()
  .showHelpAfterError("(add --help for the flags)");

withProxyFlags(program.command("run"))
  .description("run a command with OPENAI_BASE_URL pointing at a proxy of its own")
  .usage("[flags] -- <command...>")
  .argument("<command...>")
  .passThroughOptions()
  .action(async (command, flags) => (await import("./run.js")).run(command, flags));

withProxyFlags(program.command("serve"))
  .description("keep a proxy running (default port: 4141), and print its OPENAI_BASE_URL")
  .action(async (flags) => (await import("./serve.js")).serve(flags));

for (const declare of [
  declareLs,
  declareShow,
  declareExport,
  declareCheck,
  declarePrune,
  declareRekey,
  declareImport,
  declareCompare,
  declareUi,
])
  declare(program);

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

await program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof RespoolError)) throw error;
  say(error.message);
  process.exitCode = error.code === "cannot_start" ? 127 : 1;
});
