// Every command, with its flags and its help. What a command does is in the file of its name, one folder up.
// That file is loaded when the command runs, so that no command slows the start of another.
import { Command, Option } from "commander";
import { parseNumber } from "../../config/environment.js";
import { isOffline, MODES } from "../../core/modes.js";
import {
  ALL_MODES,
  BUDGET_FLAG,
  failOnOption,
  PERSONAL_DATA_FLAG,
  repeated,
  withFilterFlags,
  withListenFlags,
  withPresetFlag,
  withProxyFlags,
  withStoreFlags,
} from "./shared-flags.js";

const OFFLINE_MODES = MODES.filter(isOffline).join(" and ");

const examples = (...lines: string[]): string =>
  ["\nExamples:", ...lines.map((line) => `  respool ${line}`)].join("\n");

export function createProgram({ version, description }: { version: string; description: string }): Command {
  const program = new Command("respool")
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText("after", '\nRun "respool <command> --help" for its flags and examples.')
    .showHelpAfterError("(add --help for the flags)");
  addRecordingCommands(program.commandsGroup("Record and replay:"));
  addReadingCommands(program.commandsGroup("Read recordings:"));
  addReviewCommands(program.commandsGroup("Review a change:"));
  addConversionCommands(program.commandsGroup("Make tests and data sets:"));
  addUpkeepCommands(program.commandsGroup("Maintain recordings:"));
  return program.commandsGroup("Get help:").helpCommand(true);
}

function addRecordingCommands(program: Command): void {
  withProxyFlags(program.command("run"))
    .summary("record or replay the calls of one command")
    .description("run a command with OPENAI_BASE_URL and the other providers' variables pointing at a proxy")
    .usage("[flags] -- <command...>")
    .argument("<command...>")
    .passThroughOptions()
    .addHelpText(
      "after",
      examples(
        "run -- node app.js",
        "run --mode strict --session refund -- python app.py",
        "run --mode accept -- npm test",
      ),
    )
    .action(async (command, flags) => (await import("../run.js")).run(command, flags));

  withProxyFlags(program.command("serve"))
    .summary("keep a proxy running for apps that you start yourself")
    .description("keep a proxy running (default port: 4141), and print its OPENAI_BASE_URL")
    .addHelpText("after", examples("serve", "serve --mode capture --session staging"))
    .action(async (flags) => (await import("../serve.js")).serve(flags));

  withStoreFlags(program.command("mcp"))
    .summary("record or replay a stdio MCP server")
    .description("stand in for a stdio MCP server, which starts only when a call goes live")
    .usage("[flags] -- <server command...>")
    .argument("<command...>")
    .option("--name <name>", "what its recordings are filed under (default: from a hash of the command)")
    .option("--session <name>", "the session, when there is no proxy (default: default)")
    .option("--mode <mode>", `when there is no proxy, one of ${ALL_MODES} (default: auto)`)
    .passThroughOptions()
    .addHelpText("after", examples("mcp --name orders -- node orders-server.js"))
    .action(async (command, flags) => (await import("../mcp/wrapper.js")).wrapServer(command, flags));
}

function addReadingCommands(program: Command): void {
  withStoreFlags(program.command("ls"))
    .summary("list the sessions")
    .description("list the sessions, with their calls, models, tokens and age")
    .argument("[words...]", "only sessions whose name, model or text holds every word")
    .option("--json", "print JSON")
    .addHelpText("after", examples("ls", "ls refund --json"))
    .action(async (words, flags) => (await import("../ls.js")).ls(words, flags));

  withStoreFlags(program.command("show"))
    .description("print a session's conversations")
    .argument(
      "[session]",
      "its name, its folder, or a folder of sessions (default: the only session, or the one named default)",
    )
    .option("--session <name>", "the same as the argument")
    .option("--json", "print the transcript as JSON")
    .addHelpText("after", examples("show refund"))
    .action(async (session, flags) => (await import("../show.js")).show(session, flags));

  withListenFlags(withStoreFlags(program.command("ui")))
    .summary("browse the recordings in a web page")
    .description("browse the recordings in a web page (default port: 4142), and print its address")
    .option("--results <folder>", "where evaluations write their results (default: eval-results)")
    .addHelpText("after", examples("ui", "ui --dir test/recordings --port 8080"))
    .action(async (flags) => (await import("../ui.js")).ui(flags));
}

function addReviewCommands(program: Command): void {
  withStoreFlags(program.command("diff"))
    .summary("say how the recorded behaviour differs from a git ref")
    .description("say how the recorded behaviour differs from that at a git ref, offline")
    .argument("[ref]", "a branch, a tag or a commit (default: HEAD)")
    .addOption(failOnOption())
    .option("--markdown", "print Markdown for a pull request, and add it to GITHUB_STEP_SUMMARY")
    .option("--json", "print the report as JSON")
    .addHelpText("after", examples("diff", "diff main --markdown --fail-on tools,arguments"))
    .action(async (ref, flags) => (await import("../diff.js")).diff(ref, flags));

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
    .addHelpText(
      "after",
      examples(
        "compare --model gpt-5-mini --dry-run",
        "compare refund --model gpt-5-mini --fail-on tools --max-cost-usd 1",
      ),
    )
    .action(async (sessions, flags) => (await import("../compare.js")).compare(sessions, flags));
}

function addConversionCommands(program: Command): void {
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
    .addHelpText("after", examples("import test/cassettes", "import traces.jsonl --session production"))
    .action(async (files, flags) => (await import("../import.js")).importFiles(files, flags));

  withFilterFlags(withPresetFlag(withStoreFlags(program.command("extract"))))
    .summary("turn captured conversations into a test")
    .description("copy conversations into a session that replays, and print a test to start from")
    .argument("[session...]", "names or folders to take them from (default: every session)")
    .requiredOption("--to <session>", "the new session")
    .addHelpText("after", examples('extract production --search "card expired" --to declined-refund'))
    .action(async (sessions, flags) => (await import("../extract.js")).extractSessions(sessions, flags));

  withFilterFlags(withStoreFlags(program.command("export")))
    .summary("write conversations as JSONL, for evaluations")
    .description(
      "write sessions as JSONL: an EvaluationRow for each conversation, or a HarnessRun for each session",
    )
    .argument("[session...]", "names or folders (default: every session)")
    .addOption(
      new Option("--format <format>", "what each line is").choices(["rows", "harness"]).default("rows"),
    )
    .option("-o, --output <file>", "the file to write (default: stdout)")
    .addHelpText("after", examples("export --tool issue_refund --sample 200 -o rows.jsonl"))
    .action(async (sessions, flags) => (await import("../export.js")).exportSessions(sessions, flags));
}

function addUpkeepCommands(program: Command): void {
  withPresetFlag(withStoreFlags(program.command("check")))
    .summary("fail on damaged recordings, secrets and outdated keys")
    .description("fail on damaged recordings, secrets in them, and keys that no longer fit the config")
    .argument("[file or session...]", "check only these; other kinds of file are skipped")
    .option("--max-age <age>", "also fail on recordings older than this, such as 90d, 12w or 36h")
    .option("--no-accepted", "also fail on answers that the mode accept has kept")
    .option("--json", "print the report as JSON")
    .addHelpText("after", examples("check", "check --no-accepted --max-age 90d"))
    .action(async (names, flags) => (await import("../check.js")).check(names, flags));

  withPresetFlag(withStoreFlags(program.command("prune")))
    .summary("list or delete the recordings that nothing uses")
    .description("list the recordings that nothing uses any more, and delete them with --yes")
    .usage("[flags] [-- <command...>]")
    .argument("[command...]", "run this in strict mode, and prune from the pool what it did not use")
    .option("--yes", "delete what is listed")
    .option("--session <name>", "only this session; with a command, the pool (default: default)")
    .option("--repeat <policy>", "next or cycle, for the command")
    .option("--json", "print the report as JSON")
    .passThroughOptions()
    .addHelpText("after", examples("prune", "prune --yes -- npm test"))
    .action(async (command, flags) => (await import("../prune.js")).prune(command, flags));

  withPresetFlag(withStoreFlags(program.command("rekey")))
    .summary("apply the config's rules to stored recordings")
    .description("apply the config's rules for matching, secrets and sanitize to stored recordings, offline")
    .argument("[session...]", "only these sessions")
    .option("--dry-run", "report what would change, and change nothing")
    .option("--json", "print the report as JSON")
    .addHelpText("after", examples("rekey --dry-run", "rekey refund"))
    .action(async (names, flags) => (await import("../rekey.js")).rekey(names, flags));
}
