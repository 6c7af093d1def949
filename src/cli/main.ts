#!/usr/bin/env node
// Every command and its flags. What a command does is in the file of its name.
import { createRequire } from "node:module";
import { Command, InvalidArgumentError, Option } from "commander";
import { parseFault, parseNumber } from "../config/environment.js";
import { RespoolError } from "../core/errors.js";
import { isOffline, MODES } from "../core/modes.js";
import { displayProgress } from "../core/system/progress.js";
import { sayError, showProgress } from "./output.js";

const ALL_MODES = MODES.join(", ");
const OFFLINE_MODES = MODES.filter(isOffline).join(" and ");

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function addEntry(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError("Write it as key=value.");
  return { ...earlier, [key]: value };
}

const withStoreFlags = (command: Command): Command =>
  command
    .option("--dir <folder>", "where recordings live (default: recordings)")
    .option("--config <file>", "the config file (default: respool.config.*)");

/** Its value goes to the setting `presets`. */
class PresetOption extends Option {
  override attributeName = (): string => "presets";
}

const withPresetFlag = (command: Command): Command =>
  command.addOption(
    new PresetOption(
      "--preset <name>",
      "ready rules: paths, durations, codex, opencode or claude-code; repeat it for more",
    ).argParser(repeated),
  );

const failOnOption = (): Option =>
  new Option("--fail-on <aspects>", "exit 1 on a change in: tools,arguments,output,text,ending").argParser(
    (list) => list.split(",").map((aspect) => aspect.trim()),
  );

const withListenFlags = (command: Command): Command =>
  command
    .option("--port <number>", "the port; 0 picks a free one", parseNumber)
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--token <token>", "what clients must present; needed beyond loopback");

const BUDGET_FLAG = ["--max-cost-usd <dollars>", "the most that live calls may cost", parseNumber] as const;

const PERSONAL_DATA_FLAG = [
  "--personal-data <choice>",
  "hide or keep e-mail addresses, card numbers and phone numbers in captures and traces (default: hide)",
] as const;

const withProxyFlags = (command: Command): Command =>
  withPresetFlag(withListenFlags(withStoreFlags(command)))
    .option("--mode <mode>", `one of ${ALL_MODES} (default: auto; strict when CI is set)`)
    .option("--tool-mode <mode>", "the mode for wrapped tools (default: as --mode)")
    .option("--upstream <url>", "the real API (default: https://api.openai.com/v1)")
    .option("--session <name>", "the session for requests that name none (default: default)")
    .option("--repeat <policy>", "next or cycle: what a request gets once its takes are used up")
    .option(
      "--intercept <host[:port]>",
      "record calls to this host whatever URL the app holds; repeat it for more",
      repeated,
    )
    .option("--pass-through <host[:port]>", "a host that may be reached even in strict", repeated)
    .option(
      "--refresh <accepted or age>",
      "in auto, record anew what is accepted, or older than an age such as 90d",
    )
    .option(
      "--live-from <number>",
      "replay up to this message of the user's, and record the rest as a fork",
      parseNumber,
    )
    .option(...BUDGET_FLAG)
    .option("--record-errors", "also record failures of the moment, such as 401, 429 and 5xx")
    .option("--fail-on-unused", "fail a run that leaves recordings of its session unused")
    .option("--no-resend", "never resend a call with its history inlined")
    .option("--speed <factor>", "1 replays with recorded timing (default: at once)", parseNumber)
    .option(
      "--fault <fault>",
      "make replays fail: 429, 500, stall or cut, then ,name=value settings",
      parseFault,
    )
    .option(...PERSONAL_DATA_FLAG)
    .option("--note <text>", "text to store in each new recording");

const withFilterFlags = (command: Command): Command =>
  command
    .option("--search <text>", 'only conversations that hold every word, or "a phrase"')
    .option(
      "--response-id <id>",
      "only the conversation that ends in this response; repeat it for more",
      (ids: string, earlier: string[] = []) => [...earlier, ...ids.split(",")],
    )
    .option("--since <date>", "only conversations from this day or time on, such as 2026-01-31")
    .option("--until <date>", "only conversations up to and including this day or time")
    .option("--model <name>", "only conversations that this model answered; repeat it for more", repeated)
    .option("--tool <name>", "only conversations that called this tool; repeat it for more", repeated)
    .option("--status <status>", "only finished, incomplete, failed, cancelled or running ones", repeated)
    .option("--metadata <key=value>", "only conversations whose request has this metadata", addEntry)
    .option("--sample <count>", "keep this many, at random", parseNumber)
    .option("--seed <number>", "picks the sample (default: 0)", parseNumber);

// Each command's code is loaded when it runs, so that none slows the start of another.
const program = new Command("respool")
  .description("Record an agent's calls to models and tools once, and replay them offline.")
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

withStoreFlags(program.command("mcp"))
  .description("stand in for a stdio MCP server, which starts only when a call goes live")
  .usage("[flags] -- <server command...>")
  .argument("<command...>")
  .option("--name <name>", "what its recordings are filed under (default: from a hash of the command)")
  .option("--session <name>", "the session, when there is no proxy (default: default)")
  .option("--mode <mode>", `when there is no proxy, one of ${ALL_MODES} (default: auto)`)
  .passThroughOptions()
  .action(async (command, flags) => (await import("./mcp/wrapper.js")).wrapServer(command, flags));

withStoreFlags(program.command("ls"))
  .description("list the sessions, with their calls, models, tokens and age")
  .argument("[words...]", "only sessions whose name, model or text holds every word")
  .option("--json", "print JSON")
  .action(async (words, flags) => (await import("./ls.js")).ls(words, flags));

withStoreFlags(program.command("show"))
  .description("print a session's conversations")
  .argument(
    "[session]",
    "its name, its folder, or a folder of sessions (default: the only session, or as --session)",
  )
  .option("--session <name>", "the same as the argument (default: default)")
  .option("--json", "print the transcript as JSON")
  .action(async (session, flags) => (await import("./show.js")).show(session, flags));

withFilterFlags(withStoreFlags(program.command("export")))
  .description(
    "write sessions as JSONL: an EvaluationRow for each conversation, or a HarnessRun for each session",
  )
  .argument("[session...]", "names or folders (default: every session)")
  .addOption(
    new Option("--format <format>", "what each line is").choices(["rows", "harness"]).default("rows"),
  )
  .option("-o, --output <file>", "the file to write (default: stdout)")
  .action(async (sessions, flags) => (await import("./export.js")).exportSessions(sessions, flags));

withFilterFlags(withPresetFlag(withStoreFlags(program.command("extract"))))
  .description("copy conversations into a session that replays, and print a test to start from")
  .argument("[session...]", "names or folders to take them from (default: every session)")
  .requiredOption("--to <session>", "the new session")
  .action(async (sessions, flags) => (await import("./extract.js")).extractSessions(sessions, flags));

withPresetFlag(withStoreFlags(program.command("check")))
  .description("fail on damaged recordings, secrets in them, and keys that no longer fit the config")
  .argument("[file or session...]", "check only these; other kinds of file are skipped")
  .option("--max-age <age>", "also fail on recordings older than this, such as 90d, 12w or 36h")
  .option("--no-accepted", "also fail on answers that the mode accept has kept")
  .option("--json", "print the report as JSON")
  .action(async (names, flags) => (await import("./check.js")).check(names, flags));

withPresetFlag(withStoreFlags(program.command("prune")))
  .description("list the recordings that nothing uses any more, and delete them with --yes")
  .usage("[flags] [-- <command...>]")
  .argument("[command...]", "run this in strict mode, and prune from the pool what it did not use")
  .option("--yes", "delete what is listed")
  .option("--session <name>", "only this session; with a command, the pool (default: default)")
  .option("--repeat <policy>", "next or cycle, for the command")
  .option("--json", "print the report as JSON")
  .passThroughOptions()
  .action(async (command, flags) => (await import("./prune.js")).prune(command, flags));

withPresetFlag(withStoreFlags(program.command("rekey")))
  .description("apply the config's rules for matching, secrets and sanitize to stored recordings, offline")
  .argument("[session...]", "only these sessions")
  .option("--dry-run", "report what would change, and change nothing")
  .option("--json", "print the report as JSON")
  .action(async (names, flags) => (await import("./rekey.js")).rekey(names, flags));

withPresetFlag(withStoreFlags(program.command("import")))
  .description("turn VCR cassettes, HAR files and traces into recordings")
  .argument("<file...>", "cassettes, HAR files, traces, or folders of them")
  .option("--session <name>", "put everything in this session (default: a session named after each file)")
  .option("--upstream <url>", "the base URL whose requests are imported, beside https://api.openai.com/v1")
  .option(
    "--intercept <host[:port]>",
    "also import this host's calls that ask no model; repeat it for more",
    repeated,
  )
  .option("--pass-through <host[:port]>", "a host to leave out of --intercept", repeated)
  .option("--record-errors", "also import failures of the moment, such as 401, 429 and 5xx")
  .option(...PERSONAL_DATA_FLAG)
  .option("--note <text>", "text to store in each recording (default: the name of its file)")
  .option("--json", "print the report as JSON")
  .action(async (files, flags) => (await import("./import.js")).importFiles(files, flags));

withStoreFlags(program.command("compare"))
  .description("send recorded requests live again, and report what changed")
  .argument("[session...]", "sessions, folders of sessions, or single recordings (default: all)")
  .option("--model <name>", "ask this model (default: the recorded one)")
  .option("--dry-run", "list the calls, and send nothing")
  .addOption(failOnOption())
  .option(...BUDGET_FLAG)
  .option("--concurrency <count>", "calls at a time (default: 4)", parseNumber)
  .option("--timeout <seconds>", "how long one call may take (default: 600)", parseNumber)
  .option("--upstream <url>", "the real API (default: https://api.openai.com/v1)")
  .option("--provider <name>", "compare the calls recorded at this named upstream")
  .option("--remote-tools", "also send calls in which the model may use an MCP server or a kept container")
  .option("--mode <mode>", `${OFFLINE_MODES} refuse to go live (default: strict when CI is set)`)
  .option("--json", "print the report as JSON")
  .action(async (sessions, flags) => (await import("./compare.js")).compare(sessions, flags));

withStoreFlags(program.command("diff"))
  .description("say how the recorded behaviour differs from that at a git ref, offline")
  .argument("[ref]", "a branch, a tag or a commit (default: HEAD)")
  .addOption(failOnOption())
  .option("--markdown", "print Markdown for a pull request, and add it to GITHUB_STEP_SUMMARY")
  .option("--json", "print the report as JSON")
  .action(async (ref, flags) => (await import("./diff.js")).diff(ref, flags));

withListenFlags(withStoreFlags(program.command("ui")))
  .description("browse the recordings in a web page (default port: 4142), and print its address")
  .option("--results <folder>", "where evaluations write their results (default: eval-results)")
  .action(async (flags) => (await import("./ui.js")).ui(flags));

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
