import { appEnvironment } from "../config/environment.js";
import type { SettingsOptions } from "../config/settings.js";
import { plural } from "../core/printable.js";
import { shellCommand } from "../core/shell.js";
import { exchangeCount, type RunReport } from "../pipeline/journal.js";
import { startServer } from "../server/server.js";
import { runChild } from "./child.js";
import { settingsFromFlags } from "./flags.js";
import { describeCounts, say } from "./output.js";

/** The same command, in the mode that records what is missing. */
function recordingCommand(command: string[], flags: SettingsOptions, toolsAreStrict: boolean): string {
  const kept = (["dir", "session", "config", "upstream", "repeat"] as const).flatMap((name) =>
    flags[name] ? [`--${name}`, flags[name]] : [],
  );
  const modes = [
    "--mode",
    flags.mode === "off" ? "off" : "auto",
    ...(toolsAreStrict || flags.toolMode ? ["--tool-mode", flags.toolMode === "off" ? "off" : "auto"] : []),
  ];
  return shellCommand(["npx", "respool", "run", ...modes, ...kept, "--", ...command]);
}

/** Runs a command behind a proxy of its own, and prints the summary. */
export async function runBehindProxy(
  command: string[],
  flags: SettingsOptions,
): Promise<{ code: number; passed: boolean; reports: RunReport[] }> {
  const settings = await settingsFromFlags(flags, (mode) => ({
    upstream: (mode !== "strict" && process.env.OPENAI_BASE_URL) || undefined,
  }));
  const remedy = recordingCommand(command, flags, settings.toolMode === "strict");
  const { url, engine, close } = await startServer(settings, { log: say, remedy });
  const exit = await runChild(command, appEnvironment(url, settings.mode === "strict")).catch(
    async (error: unknown) => {
      await close({});
      throw error;
    },
  );
  const { counts, problems } = engine.journal;
  const isClean = (): boolean => exit.code === 0 && !exit.interrupted && problems.length === 0;
  const reports = await close({ passed: isClean() });

  for (const message of new Set(problems.map((problem) => problem.message))) say(message);
  const advice = `${settings.mode === "strict" ? "To remove, run once in auto, then" : "To remove, run"}: npx respool prune`;
  for (const { session, obsolete } of reports) {
    if (obsolete.length)
      say(
        `${plural(obsolete.length, "recording")} in session ${JSON.stringify(session)} went unused. ${advice}`,
      );
  }
  if (exchangeCount(counts) === 0) {
    say(
      "No request came through the proxy. Check that the app reads OPENAI_BASE_URL and sets no base URL of its own.",
    );
  }
  if (settings.fault && counts.faulted === 0)
    say("No fault struck. Only replays are faulted, and a rate below 1 spares some.");
  say(`${describeCounts(counts)} (mode ${settings.mode}).`);
  return { code: exit.code || Number(problems.length > 0), passed: isClean(), reports };
}

export async function run(command: string[], flags: SettingsOptions): Promise<void> {
  process.exitCode = (await runBehindProxy(command, flags)).code;
}
