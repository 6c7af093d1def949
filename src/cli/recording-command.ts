import { configFromEnvironment } from "../config/environment.js";
import { flagOf, type Settings, type SettingsOptions, withoutUndefined } from "../config/settings.js";
import { isOff, type Mode } from "../core/modes.js";
import { shellCommand } from "../core/system/shell.js";
import { commandSecrets } from "../redaction/environment-secrets.js";
import { secretsOf } from "../redaction/secrets.js";
import type { Remedies } from "../runs/report/misses.js";
import { pytestLauncher } from "./python.js";

const STOP_FIRST = "\n  Stop this server first.";
const WITH_VALUES = ["dir", "session", "config", "upstream", "repeat", "note", "port", "host"] as const;
const WITH_LISTS = ["intercept", "passThrough"] as const;

/**
 * The command that records what `flags` left missing: `respool run` around `command`, or else `respool serve`.
 * Settings from the environment become flags, since they may have been given for one command only.
 */
export function recordingCommand(
  flags: SettingsOptions,
  settings: Settings,
  command?: string[],
  target: Mode = "auto",
): string {
  const { env } = process;
  const { mode, toolMode } = settings;
  const given = { config: env.RESPOOL_CONFIG, ...configFromEnvironment(env), ...withoutUndefined(flags) };
  const recording = (was: Mode): Mode => (isOff(was) ? was : target);
  const respool = shellCommand([
    ...["npx", "respool", command ? "run" : "serve", "--mode", recording(mode)],
    ...(toolMode ? ["--tool-mode", recording(toolMode)] : []),
    ...WITH_VALUES.flatMap((name) => (given[name] ? [flagOf(name), String(given[name])] : [])),
    ...WITH_LISTS.flatMap((name) => (given[name] ?? []).flatMap((host) => [flagOf(name), host])),
    ...(given.presets ?? []).flatMap((name) => ["--preset", name]),
    ...(given.maxCostUsd === undefined ? [] : ["--max-cost-usd", String(given.maxCostUsd)]),
    ...(given.recordErrors ? ["--record-errors"] : []),
    ...(flags.resend === false ? ["--no-resend"] : []),
  ]);
  // cmd and PowerShell share no way to read a variable, and both refuse the angle brackets.
  const hiddenToken =
    process.platform === "win32" ? "<your token>" : `"\${RESPOOL_TOKEN:?set it to your token}"`;
  const token = given.token ? ` --token ${hiddenToken}` : "";
  if (!command) return `${respool}${token}${STOP_FIRST}`;
  // The hint goes to the app in an error, and from there into the logs of CI.
  const secrets = secretsOf(settings, commandSecrets(command));
  return `${respool}${token} ${shellCommand(["--", ...command.map((word) => secrets.text(word))])}`;
}

/** The commands that a summary offers for its misses. */
export function remediesFor(flags: SettingsOptions, settings: Settings, command?: string[]): Remedies {
  // The server has stopped by then, so the line that says to stop it is left out.
  const commandFor = (mode: Mode): string =>
    `run: ${recordingCommand(flags, settings, command, mode).replace(STOP_FIRST, "")}`;
  const isPytest = command && pytestLauncher(command)[0] === command[0];
  return { record: commandFor("auto"), accept: commandFor("accept"), noun: isPytest ? "test" : "session" };
}
