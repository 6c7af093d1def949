import { digest } from "../core/digest.js";
import { messageOf, RespoolError } from "../core/errors.js";
import { canonicalJson, type Json } from "../core/json/values.js";
import { excerpt } from "../core/printable.js";
import { JUDGE_TAG } from "../core/recording.js";
import { judgeMessages } from "./judge-prompt.js";
import { callModel, type ModelReply } from "./model-call.js";
import type { CompletionParams } from "./provider.js";
import { WIRE_FORMATS } from "./requests.js";
import { contentText, messageText } from "./rows/message-text.js";
import { answerOf } from "./rows/messages.js";
import {
  checkRow,
  type EvaluationRow,
  type EvaluationRowInput,
  usageFields,
  withInvalidScore,
} from "./rows/schema.js";
import { currentEvaluation, inEvaluation, type PaidCall, sharedInEvaluation, withTag } from "./spending.js";

export interface JudgeOptions extends Partial<CompletionParams> {
  /** What makes an answer good here. It comes before the judge's usual order of merits. */
  rubric?: string;
}

const MAX_ATTEMPTS = 3;
const DEFAULT_JUDGE = { model: "gpt-4.1", temperature: 0 };

/** How much each label is worth to answer A. */
const WORTH: Record<string, number> = { "A>>B": 1, "A>B": 6 / 7, "A=B": 1 / 2, "B>A": 1 / 7, "B>>A": 0 };
const LABEL = String.raw`\s*(A|B)\s*(>>|>|=|<<|<)\s*(?!\1)(A|B)\s*`;
const IN_BRACKETS = [new RegExp(`\\[\\[${LABEL}\\]\\]`, "gi"), new RegExp(`\\[${LABEL}\\]`, "gi")];

/** The last label in double brackets, else the last in single ones. `B<A` is read as `A>B`. */
function labelIn(judgment: string): string | undefined {
  const [, left, sign, right] =
    IN_BRACKETS.map((form) => [...judgment.matchAll(form)].at(-1)).find(Boolean) ?? [];
  if (!sign) return undefined;
  if (sign === "=") return "A=B";
  return (
    sign.startsWith(">") ? left + sign + right : right + sign.replaceAll("<", ">") + left
  ).toUpperCase();
}

/** Both answers start with their role, so that their form does not tell them apart. */
function baselineOf(groundTruth: unknown): string {
  const text = typeof groundTruth === "string" ? groundTruth : JSON.stringify(groundTruth);
  return text.startsWith("assistant:") ? text : `assistant: ${text}`;
}

async function askJudge(judge: CompletionParams, history: object[]) {
  const replies: ModelReply[] = [];
  for (;;) {
    const reply = await withTag(JUDGE_TAG, () => callModel(WIRE_FORMATS.chat, judge, { history }));
    replies.push(reply);
    // A label in a judgment that was cut short is one that the judge was still weighing.
    if (reply.isCut)
      throw new Error(`the judgment was cut short (${reply.finishReason}). Raise the judge's token limit.`);
    const judgment = contentText(answerOf(reply.output).content);
    const label = labelIn(judgment);
    const worthToA = WORTH[label ?? ""];
    if (worthToA !== undefined) return { label, worthToA, judgment, ...usageFields(replies) };
    if (replies.length === MAX_ATTEMPTS)
      throw new Error(`no label in "${excerpt(judgment.slice(-200), 200)}"`);
  }
}

/**
 * Equal requests share their verdicts, so that equal answers get equal scores whichever model gave them. Several of a
 * model's runs may lead to the same request. The first of them gets the first verdict on it, the second gets the second,
 * and so on, so no model's verdicts depend on which other models take part.
 */
async function sharedVerdict(judge: CompletionParams, history: object[]): ReturnType<typeof askJudge> {
  const evaluation = currentEvaluation();
  if (!evaluation) return askJudge(judge, history);
  const request = digest(canonicalJson([judge, history] as Json));
  const { entrant, run } = evaluation.sample;
  const runs = sharedInEvaluation(`runs ${request} ${entrant}`, (): number[] => []);
  if (!runs.includes(run)) runs.push(run);
  const { verdict, paid } = sharedInEvaluation(`verdict ${request} ${runs.indexOf(run)}`, () => {
    const paid = new Set<PaidCall>();
    return { verdict: inEvaluation({ ...evaluation, paid }, () => askJudge(judge, history)), paid };
  });
  return verdict.finally(() => {
    for (const call of paid) evaluation.paid.add(call);
  });
}

/**
 * Scores the row's last message against its `ground_truth` by the Arena-Hard-Auto method: 1 is a clear win,
 * 0.5 a tie. A judgment that fails gives an invalid score. Only a refusal by respool, such as a miss, is thrown.
 */
export async function ahaJudge(
  given: EvaluationRowInput,
  options: JudgeOptions | string = {},
): Promise<EvaluationRow> {
  const row = checkRow(given, "The row to judge");
  const answer = row.messages.at(-1);
  if (answer?.role !== "assistant")
    return withInvalidScore(row, "The row does not end in an assistant message. Roll it out first.");
  if (row.ground_truth == null)
    return withInvalidScore(row, "The row has no ground_truth. Use multiTurnAssistantToGroundTruth.");

  const { rubric, ...judge }: JudgeOptions =
    typeof options === "string" ? { model: options } : { ...options };
  const params = { ...(!judge.model && DEFAULT_JUDGE), ...judge, model: judge.model || DEFAULT_JUDGE.model };
  const [baseline, candidate] = [baselineOf(row.ground_truth), messageText(answer)];
  const round = async (answers: [string, string], candidateIs: "A" | "B") => {
    const prompt = judgeMessages(row.messages.slice(0, -1), row.tools, answers, rubric);
    const { label, worthToA, judgment, usage, cost_metrics } = await sharedVerdict(params, prompt);
    const data = { label, judge: params.model, usage, cost_usd: cost_metrics?.total_cost_dollar };
    return {
      score: candidateIs === "A" ? worthToA : 1 - worthToA,
      reason: judgment,
      is_score_valid: true,
      data,
    };
  };
  try {
    const first = await round([baseline, candidate], "B");
    const second = await round([candidate, baseline], "A");
    return {
      ...row,
      evaluation_result: {
        score: (first.score + second.score) / 2,
        is_score_valid: true,
        reason: `${first.data.label} with the answer as B, ${second.data.label} with it as A.`,
        metrics: { round1_judgment: first, round2_judgment: second },
      },
    };
  } catch (error) {
    if (error instanceof RespoolError) throw error;
    return withInvalidScore(row, `The judge failed: ${messageOf(error)}`);
  }
}
