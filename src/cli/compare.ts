import * as z from "zod";
import { checkSettings } from "../config/schema.js";
import { flagOf, type Settings, type SettingsOptions } from "../config/settings.js";
import { baseUrls } from "../config/upstreams.js";
import { RespoolError } from "../core/errors.js";
import { withPlainIntegers } from "../core/json/long-integers.js";
import { defaultMode, isOffline } from "../core/modes.js";
import { providerNamed } from "../dialects/index.js";
import { Engine } from "../runs/engine.js";
import { describeSpent } from "../runs/report/journal.js";
import { Upstreams } from "../server/upstreams.js";
import { ASPECTS } from "../transcript/comparison/changes.js";
import { type Comparison, compareCall } from "../upkeep/compare/compare-call.js";
import { pastProxies } from "../upkeep/compare/past-proxies.js";
import { type Choice, type Plan, plansFor } from "../upkeep/compare/plan.js";
import { describeComparison, describeTotals, totalsOf, verdictOf } from "../upkeep/compare/report.js";
import { keyFor, keyVariable, Sender } from "../upkeep/compare/sender.js";
import { describeSurvey, type Survey, surveyOf } from "../upkeep/compare/survey.js";
import { settingsFromFlags } from "./flags.js";
import { print, say } from "./output.js";
import { select } from "./selection.js";

const ownFlagsSchema = z.object({
  model: z.string().min(1, "expected a model's name").optional(),
  failOn: z.array(z.enum(ASPECTS)).default([]),
  concurrency: z.int().min(1).max(64).default(4),
  timeout: z.number().positive().max(86_400).default(600),
});

type CheckedFlags = z.output<typeof ownFlagsSchema>;
type CompareFlags = SettingsOptions & Choice & { dryRun?: boolean; json?: boolean };

function checkMayGoLive(settings: Settings, { upstreams }: Survey): void {
  if (isOffline(settings.mode)) {
    throw new RespoolError(
      "strict",
      `Nothing was sent: the mode is ${settings.mode}${settings.mode === defaultMode(true) ? ", as it is by default when CI is set" : ""}. Add --mode auto to go live, or --dry-run.`,
    );
  }
  for (const name of upstreams) {
    const { needsNoKey, prepareCall } = providerNamed(name) ?? {};
    // An entry of `upstreams` may be a local server that needs none.
    if ((name && settings.upstreams?.[name]) || needsNoKey || prepareCall || keyFor(name, settings)) continue;
    throw new RespoolError(
      "no_key",
      `Nothing was sent: set ${keyVariable(name, settings)}, or add --dry-run.`,
    );
  }
}

/** The workers share one iterator, so no more is read ahead than is being sent. Results keep the recorded order. */
async function compareAll(
  plans: Generator<Plan>,
  sender: Sender,
  { total, concurrency, stopped }: { total: number; concurrency: number; stopped: AbortSignal },
): Promise<Comparison[]> {
  const results: (Comparison | undefined)[] = [];
  let done = 0;
  const isStopped = (): boolean => stopped.aborted || sender.overBudget !== undefined;
  const work = async (): Promise<void> => {
    for (const plan of plans) {
      if (isStopped()) return;
      if ("skipped" in plan) continue;
      const index = results.push(undefined) - 1;
      const result = await compareCall(plan, sender);
      if (isStopped() && result.result === "failed") return;
      results[index] = result;
      say(`[${++done}/${total}] ${result.session}/${result.file}: ${verdictOf(result)}`);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work)).finally(() => sender.close());
  return results.filter((result) => result !== undefined);
}

export async function compare(names: string[], given: CompareFlags): Promise<void> {
  const checked = { ...given, ...checkSettings<CheckedFlags>(ownFlagsSchema, given, flagOf, "flag") };
  const { model, provider, remoteTools, dryRun, json, failOn, concurrency, timeout, ...flags } = checked;
  const settings = await pastProxies(await settingsFromFlags(flags));
  const keys = [undefined, ...Object.keys(baseUrls(settings))].flatMap(
    (name) => keyFor(name, settings) ?? [],
  );
  const secrets = keys.filter((secret) => secret.length >= 16);
  const engine = new Engine(settings, { secrets });
  const stop = new AbortController();
  const sender = new Sender(
    new Upstreams(settings),
    settings,
    Math.ceil(timeout * 1000),
    stop.signal,
    engine.accountOf(),
  );
  sender.shownBase(provider);

  const sessions = select(engine.store, names);
  if (sessions.size === 0)
    throw new RespoolError("no_recordings", `There are no recordings in ${engine.store.root}. Check --dir.`);
  const plans = (): Generator<Plan> => plansFor(engine, sessions, { model, provider, remoteTools });
  const survey = surveyOf(plans());
  const total = survey.calls.length;
  const bases = [...survey.upstreams].map((name) => sender.shownBase(name));
  for (const line of describeSurvey(survey, bases, model)) say(line);

  let { calls } = survey;
  if (!dryRun) {
    if (total === 0)
      throw new RespoolError("no_calls", "There is nothing to compare. Choose other sessions.");
    checkMayGoLive(settings, survey);
    // What has been paid for is still reported.
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
    calls = await compareAll(plans(), sender, { total, concurrency, stopped: stop.signal });
  }

  const totals = totalsOf(calls);
  if (json)
    print(
      withPlainIntegers(JSON.stringify({ model, total, ...totals, calls, skipped: survey.skipped }, null, 2)),
    );
  else if (dryRun) print([...calls.flatMap(describeComparison), "Dry run: nothing was sent."].join("\n"));
  else
    print(
      [...calls.flatMap((call) => [...describeComparison(call), ""]), ...describeTotals(totals)].join("\n"),
    );
  for (const spent of describeSpent(engine.journal.counts)) say(`${spent}.`);
  if (stop.signal.aborted) {
    say(`Stopped after ${calls.length} of ${total}.`);
    process.exitCode = 130;
  } else if (sender.overBudget) {
    say(`Stopped after ${calls.length} of ${total}. ${sender.overBudget}`);
    process.exitCode = 1;
  } else if (totals.failed || failOn.some((aspect) => totals.aspects[aspect])) process.exitCode = 1;
}
