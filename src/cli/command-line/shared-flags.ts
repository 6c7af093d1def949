// The flags that several commands take.
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseFault, parseNumber } from "../../config/environment.js";
import { MODES } from "../../core/modes.js";

export const ALL_MODES = MODES.join(", ");

export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function addEntry(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!key) throw new InvalidArgumentError("Write it as key=value.");
  return { ...earlier, [key]: value };
}

export const withStoreFlags = (command: Command): Command =>
  command
    .option("--dir <folder>", "where recordings live (default: recordings)")
    .option("--config <file>", "the config file (default: respool.config.*)");

/** Its value goes to the setting `presets`. */
class PresetOption extends Option {
  override attributeName = (): string => "presets";
}

export const withPresetFlag = (command: Command): Command =>
  command.addOption(
    new PresetOption(
      "--preset <name>",
      "ready rules: paths, durations, codex, opencode or claude-code; repeat it for more",
    ).argParser(repeated),
  );

export const failOnOption = (): Option =>
  new Option("--fail-on <aspects>", "exit 1 on a change in: tools,arguments,output,text,ending").argParser(
    (list) => list.split(",").map((aspect) => aspect.trim()),
  );

export const withListenFlags = (command: Command): Command =>
  command
    .option("--port <number>", "the port; 0 picks a free one", parseNumber)
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--token <token>", "what clients must present; needed beyond loopback");

export const BUDGET_FLAG = [
  "--max-cost-usd <dollars>",
  "the most that live calls may cost",
  parseNumber,
] as const;

export const PERSONAL_DATA_FLAG = [
  "--personal-data <choice>",
  "hide or keep e-mail addresses, card numbers and phone numbers in captures and traces (default: hide)",
] as const;

export const withProxyFlags = (command: Command): Command =>
  withPresetFlag(withListenFlags(withStoreFlags(command)))
    .option("--mode <mode>", `one of ${ALL_MODES} (default: auto; strict when CI is set)`)
    .option("--tool-mode <mode>", "the mode for wrapped tools (default: as --mode)")
    .option("--upstream <url>", "the real API (default: https://api.openai.com/v1)")
    .option("--session <name>", "the session for requests that name none (default: default)")
    .option(
      "--repeat <policy>",
      "when a request is repeated more often than it was recorded, next treats it as new, and cycle starts its replies again",
    )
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
      "replay up to this message of the user's, and record the rest into a new session",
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

export const withFilterFlags = (command: Command): Command =>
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
