import { keySwaps } from "../config/app-environment.js";
import type { SettingsOptions } from "../config/settings.js";
import { isOffline } from "../core/modes.js";
import { originOf } from "../core/origin.js";
import { secretsOf } from "../redaction/secrets.js";
import { unusedIn } from "../runs/ending/obsolete.js";
import { describeCounts, exchangeCount } from "../runs/report/journal.js";
import { startServer } from "../server/server.js";
import { runBehindProxy } from "./behind-proxy.js";
import { settingsFromFlags } from "./flags.js";
import { say } from "./output.js";
import { pytestLauncher } from "./python.js";
import { recordingCommand, remediesFor } from "./recording-command.js";

/** Runs a command behind a proxy of its own, and prints the summary. */
export async function run(command: string[], flags: SettingsOptions): Promise<void> {
  const settings = await settingsFromFlags(flags, { command });
  const remedy = recordingCommand(flags, settings, command);
  const keys = isOffline(settings.mode) ? keySwaps(settings, process.env) : [];
  // A command stays the same command when a key among its arguments changes.
  const secrets = secretsOf(settings);
  const origin = originOf(command.map((word) => secrets.text(word)));
  const proxy = await startServer(settings, { origin, log: say, remedy, keys, summarizes: true });
  const { code, passed, reports } = await runBehindProxy(command, proxy, {
    marksObsolete: true,
    remedies: remediesFor(flags, settings, command),
    isSessionNamed: Boolean(flags.session ?? process.env.RESPOOL_SESSION),
    remedy: recordingCommand(flags, settings, pytestLauncher(command)),
  });
  const { counts, problems } = proxy.engine.journal;

  if (passed) for (const text of unusedIn(proxy.engine, reports)) say(text);
  for (const text of proxy.engine.journal.forks) say(text);
  if (exchangeCount(counts) === 0) {
    say(
      "No request came through the proxy. Check that the app reads OPENAI_BASE_URL and sets no base URL of its own, or name its host with --intercept.",
    );
    // Most SDKs throw before their first request when they have no key.
    if (code !== 0 && !isOffline(settings.mode) && !process.env.OPENAI_API_KEY)
      say("If the app stopped for lack of a key, set one such as OPENAI_API_KEY. Live calls need it.");
  }
  if (settings.fault && counts.faulted === 0)
    say("No fault struck. Only replays are faulted, and a rate below 1 spares some.");
  say(`${describeCounts(counts)} (mode ${settings.mode}).`);
  process.exitCode = code || Number(problems.length > 0);
}
