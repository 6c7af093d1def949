import { plural } from "../../core/printable.js";
import { type Comparison, planned } from "./compare-call.js";
import { type Plan, SKIP_REASONS, type SkipReason } from "./plan.js";

/** What a comparison will send, known before anything is. */
export interface Survey {
  calls: Comparison[];
  skipped: { session: string; file: string; reason: SkipReason }[];
  /** `undefined` is the default one. */
  upstreams: Set<string | undefined>;
}

export function surveyOf(plans: Iterable<Plan>): Survey {
  const survey: Survey = { calls: [], skipped: [], upstreams: new Set() };
  for (const plan of plans) {
    if ("skipped" in plan) {
      survey.skipped.push({ ...plan.shown, reason: plan.skipped });
      continue;
    }
    survey.calls.push(planned(plan));
    survey.upstreams.add(plan.recording.request.upstream);
  }
  return survey;
}

export function describeSurvey(
  { calls, skipped }: Survey,
  bases: string[],
  model: string | undefined,
): string[] {
  const tokens = calls.reduce((sum, { recorded }) => sum + (recorded.tokens?.total ?? 0), 0);
  const sessions = new Set(calls.map(({ session }) => session)).size;
  const plan =
    `${plural(calls.length, "live call")} from ${plural(sessions, "session")} to ${bases.join(" and ")}` +
    `${model ? `, with model ${model}` : ""}. As recorded, that is ${plural(tokens, "token")}.`;
  const skips = Object.entries(SKIP_REASONS).flatMap(([wanted, words]) => {
    const count = skipped.filter(({ reason }) => reason === wanted).length;
    return count ? [`${count} skipped: ${words}.`] : [];
  });
  return [calls.length ? plan : "0 live calls.", ...skips];
}
