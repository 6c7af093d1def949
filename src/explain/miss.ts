import { addThenRekey } from "../core/hints.js";
import { plural, quoted } from "../core/printable.js";
import { isEvaluationTag } from "../core/recording.js";
import { ownTurn } from "../core/system/pause.js";
import { limitsOf } from "../format-1/report.js";
import { agreeWhenBlurred, type Difference, describeDifference } from "../matching/diff.js";
import { mayHoldPlaceholder, PLACEHOLDER, REDACTED } from "../matching/placeholders.js";
import { BUILT_IN, bindVariables } from "../matching/variables.js";
import type { Call } from "../runs/call.js";
import { Miss, type MissDetail } from "../runs/report/journal.js";
import type { Run } from "../runs/run.js";
import { takeOf } from "../store/names.js";
import { diagnosisOf } from "./diagnosis.js";
import { describeEvidence } from "./evidence.js";
import { describeOrder, describeSurroundings, isDescribedHere } from "./key-differences.js";
import { findNearest, type Nearest } from "./nearest.js";
import type { Obstacle } from "./obstacles.js";
import { agentOf, describePresets } from "./preset-advice.js";

const MAX_SHOWN_DIFFERENCES = 10;
const SECRET_ADVICE =
  "any value that this machine knows as a secret, or a random token of 16 or more characters that is not all hex.";

/** The fewest built-in variables that would make the two sides equal. */
function coveringVariables({ identity, wanted, inBody }: Nearest, { dialect }: Call): string[] | undefined {
  const agreeUnder = (names: string[]): boolean => {
    const variables = Object.fromEntries(names.map((name) => [name, name]));
    return agreeWhenBlurred(
      identity.keyed,
      wanted.keyed,
      (body) => bindVariables(body, variables, dialect).value,
    );
  };
  let names = Object.keys(BUILT_IN);
  if (inBody.length === 0 || !agreeUnder(names)) return undefined;
  // `date` goes first: where `timestamp` covers the change too, it will go on covering it tomorrow.
  for (const name of ["date", "timestamp", "uuid", "tmpdir"]) {
    const without = names.filter((other) => other !== name);
    if (agreeUnder(without)) names = without;
  }
  return names;
}

function adviseOnVarying({ rules, hints }: Run, nearest: Nearest, call: Call): string[] | undefined {
  // A variable mends this request, and a preset also the agent's next ones.
  const prefersPreset = agentOf(call, rules) || nearest.recording.presets;
  const forPresets = describePresets(nearest, call, rules, hints);
  const names = prefersPreset && forPresets ? undefined : coveringVariables(nearest, call);
  if (!names) return forPresets;
  return [
    `Only values that change from run to run differ. ${rules.variables ? "Beside the variables that you have, add" : "Add"} ${addThenRekey(hints)}`,
    `  variables: { ${names.map((name) => `${name}: "${name}"`).join(", ")} },`,
  ];
}

function adviseOnTool({ rules }: Run, { inBody }: Nearest, call: Call): string[] {
  const { dialect, identity } = call;
  if (inBody.length === 0 || !inBody.every(({ path }) => dialect.key.isToolResult(path, identity.keyed)))
    return [];
  // A coding agent's tools are inside its binary, where nobody can wrap them.
  const remedy = agentOf(call, rules)
    ? "leave that text out of the key: see masks"
    : "replay the tool: see replayTool";
  return [`Only a tool's result differs. If it changes from run to run, ${remedy}.`];
}

function describeScope(difference: Difference): string[] {
  if (difference.path === "version") {
    return [
      `It has version ${quoted(difference.recorded)}, and the version is now ${quoted(difference.received)}, which retires it.`,
    ];
  }
  if (difference.path === "held")
    return ["Its conversation held other items at that point: an earlier turn has changed."];
  return describeDifference(difference);
}

function describeNearest(run: Run, nearest: Nearest, call: Call): string[] {
  const { file, recording, inScope, inBody } = nearest;
  const order = describeOrder(nearest, call.identity, run.hints);
  const lines = [
    ...inScope.filter((difference) => !isDescribedHere(difference)).flatMap(describeScope),
    ...describeSurroundings(nearest, call.identity),
    ...(order ?? inBody.slice(0, MAX_SHOWN_DIFFERENCES).flatMap(describeDifference)),
  ];
  const unshown = order ? [] : inBody.slice(MAX_SHOWN_DIFFERENCES, 40);
  if (unshown.length > 0) lines.push(`Also differing: ${unshown.map(({ path }) => path).join(", ")}`);
  if (recording.kind === "tool" && recording.pinned) {
    lines.push(
      "It is pinned: its key is not stored, so its input is compared with today's key, and they may differ in shape.",
    );
  } else if (lines.length === 0) {
    lines.push(
      `It matches under today's config, but was stored under other rules or renamed. Run: ${run.hints.rekey}`,
    );
  }
  const advice = !order && inScope.length === 0 && adviseOnVarying(run, nearest, call);
  lines.push(...(advice || adviseOnTool(run, nearest, call)));
  const secretsIn = (value: unknown): number => quoted(value).split(PLACEHOLDER).length;
  if (inBody.some(({ recorded, received }) => secretsIn(recorded) > secretsIn(received))) {
    lines.push(
      `The recording has a secret where it says ${REDACTED}. Give this machine a stand-in of the same kind:`,
      `  ${limitsOf(recording)?.secretAdvice ?? SECRET_ADVICE}`,
    );
  }
  return [`Nearest recording: ${run.session.shown(file)}`, ...lines.map((line) => `  ${line}`)];
}

function describeTakes(run: Run, stem: string, files: Map<number, string>): string[] {
  const takes = [...files.keys()];
  const asked = run.takes.countMiss(stem);
  const missing = run.takes.upcoming(stem);
  const first = run.session.shown(files.get(Math.min(...takes)));
  if (takes.some((take) => take > missing))
    return [`Take ${missing} of ${first} is missing, though later takes exist.`];
  return [
    `This request was made more often than it was recorded: recorded ${takes.length}, asked ${asked} (${first}).`,
    "Each repeat gets its own recording. To serve the same ones again, set repeat to cycle (--repeat cycle).",
  ];
}

async function diagnose(run: Run, call: Call): Promise<{ lines: string[]; nearest?: Nearest }> {
  const wanted = call.identity;
  const index = run.catalog.indexOf(run.session);
  const inEvidence = describeEvidence(run, call.lookup, index);
  if (inEvidence) return { lines: inEvidence };

  const stems = [wanted.stem, ...(await run.format1.absentStems(call.itself))];
  const takesOf = (stem: string) => index.filesOf(stem).map((file) => [takeOf(file), file] as const);
  const isUsed = (stem: string): boolean => run.takes.upcoming(stem) > 1;
  const sibling = isUsed(wanted.stem) ? undefined : index.siblings().get(wanted.stem)?.find(isUsed);
  if (sibling) return { lines: describeTakes(run, sibling, new Map(takesOf(sibling))) };
  const borrowed = [...run.takes.borrowedFor(wanted.stem)].map(
    ([number, { file }]) => [number, file] as const,
  );
  const takes = new Map([...borrowed, ...stems.flatMap(takesOf)]);
  if (takes.size > 0) return { lines: describeTakes(run, wanted.stem, takes) };

  const { nearest, mayBeInOtherStyle } = await findNearest(run, call, index);
  const lines = [...((await call.whyNotFound?.(mayBeInOtherStyle)) ?? [])];
  if (index.capturedCalls > 0) {
    lines.push(
      `The session holds ${plural(index.capturedCalls, "captured call")}, and those never replay. To make a test of a conversation, copy it into a session of its own with \`respool extract\`.`,
    );
  } else if (index.size === 0) {
    lines.push(
      `The session is empty: nothing has been recorded in ${run.session.shown()}. If it should have recordings, check the dir and session settings.`,
    );
  }
  if (nearest) lines.push(...describeNearest(run, nearest, call));
  const { rekey, rulesInCode, configFile } = run.hints;
  if (rulesInCode.length > 0 && lines.some((line) => line.includes(rekey)))
    lines.push(
      `No command sees rules that are given in code. First move these to ${configFile}: ${rulesInCode.join(", ")}.`,
    );
  const holders = await Promise.all(stems.map((stem) => run.catalog.sessionsWith(stem)));
  const elsewhere = [...new Set(holders.flat())].filter(({ folder }) => folder !== run.session.folder);
  if (elsewhere[0]) {
    const others = elsewhere.length > 1 ? ` and ${plural(elsewhere.length - 1, "other")}` : "";
    lines.push(
      `This request was recorded under another session, ${quoted(elsewhere[0].name)}${others}.`,
      `  Use that session, or move its files from ${elsewhere[0].shown()} to ${run.session.shown()}.`,
    );
  }
  return { lines, nearest };
}

/** What mode `accept` makes of a call that missed, when the session has an answer to its dialogue. */
export interface Verdict {
  file: string;
  /** Why that answer cannot be accepted. */
  refusal?: string;
}

/** Only a user who has asked to accept is told why that does not work. */
function describeRefusal(run: Run, call: Call, verdict: Verdict | undefined): string[] {
  if (call.kind === "tool" || !run.policyFor("http").accepts) return [];
  if (verdict?.refusal)
    return [`Cannot accept the answer in ${run.session.shown(verdict.file)}: ${verdict.refusal}.`];
  return isEvaluationTag(call.tag)
    ? ["Nothing is accepted for an evaluation, which needs the model's own answers."]
    : [
        `Nothing to accept: only a model's answer to the same dialogue${run.fork ? "" : ", from the same model,"} can be kept.`,
      ];
}

const TO_ACCEPT =
  "Only its set-up changed. To keep the recorded answer, run again with RESPOOL_MODE=accept (or respool's own --mode accept).";

const TO_RESTART = "If you change its config or its environment, restart `respool serve`.";

/** A miss that says why it happened and what mends it. */
export async function explainMiss(
  run: Run,
  call: Call,
  verdict: Verdict | undefined,
  obstacle?: Obstacle,
): Promise<Miss> {
  await ownTurn();
  const { lines, nearest } = await diagnose(run, call);
  const isTool = call.kind === "tool";
  const setting =
    isTool && run.policyFor("http").goesLive
      ? "--tool-mode auto (or RESPOOL_TOOL_MODE=auto)"
      : "--mode auto (or RESPOOL_MODE=auto)";
  const { remedy } = run.options;
  const mode = isTool ? `tool mode ${run.options.toolMode}` : `mode ${run.options.mode}`;
  const text = [
    `No recording matches ${call.label} (session ${quoted(run.namedSession.name)}, ${mode}).`,
    ...[...lines, ...describeRefusal(run, call, verdict)].map((line) => `  ${line}`),
  ].join("\n");
  const acceptable = verdict !== undefined && verdict.refusal === undefined;
  const toRecord = [
    remedy ? `To record it, run: ${remedy}` : `To record it, run again with ${setting}.`,
    ...(remedy && mayHoldPlaceholder(run.scrubber.secrets.slugs(remedy))
      ? [`First put the real value in the place of ${REDACTED}.`]
      : []),
  ];
  const message = [
    text,
    ...(run.hints.needsRestart ? [TO_RESTART] : []),
    ...(acceptable ? [TO_ACCEPT] : []),
    ...(obstacle ? [obstacle.advice] : toRecord),
  ].join("\n");
  const detail: MissDetail = {
    received: (nearest?.wanted ?? call.identity).keyed,
    acceptable: acceptable || undefined,
    nearest: nearest && {
      file: nearest.file,
      recorded: nearest.identity.keyed,
      differences: [...nearest.inScope, ...nearest.inBody],
    },
  };
  return new Miss(message, detail, {
    ...diagnosisOf(run, call, text, nearest),
    firstStep: obstacle?.firstStep,
  });
}
