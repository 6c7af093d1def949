#!/usr/bin/env node
// The process of the CLI: it runs one command, and turns that command's error into an exit code.
import { createRequire } from "node:module";
import { RespoolError } from "../core/errors.js";
import { displayProgress } from "../core/system/progress.js";
import { createProgram } from "./command-line/program.js";
import { sayError, showProgress } from "./output.js";

const program = createProgram(createRequire(import.meta.url)("../../package.json"));

// The other commands share the terminal with an app, or do their long work for a client.
const WITH_PROGRESS = ["ls", "show", "export", "extract", "check", "rekey", "import"];
program.hook("preAction", (_, command) => {
  if (WITH_PROGRESS.includes(command.name())) displayProgress(showProgress);
});

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

// Our own words are not worth the app's exit code.
process.stderr.on("error", () => {});

export const finished = program.parseAsync().catch((error: unknown) => {
  if (!(error instanceof RespoolError)) throw error;
  sayError(error);
  process.exitCode = error.code === "cannot_start" ? 127 : 1;
});
