import { join } from "node:path";
import { groupBy } from "../core/collections.js";
import { formatUsd } from "../core/dollars.js";
import { capped, excerpt, plural, printable } from "../core/printable.js";
import { addToStepSummary } from "../core/system/step-summary.js";
import type { Secrets } from "../redaction/secrets.js";
import {
  formatDifference,
  formatPercent,
  LEADERBOARD_FILE,
  type Leaderboard,
  ROWS_FILE,
  type Standing,
} from "./results.js";
import { redactedLines, writeWhole } from "./row-files.js";
import { type EvaluationRow, STATUS, validScore } from "./rows/schema.js";
import type { Sample } from "./samples.js";

const MAX_SHOWN_REASONS = 10;
const MAX_SHOWN_FLIPS = 20;

const oneLine = (text: string): string => printable(excerpt(text, 400));
const markdownText = (text: string): string => oneLine(text).replace(/[\\`*[\]<>|&~]|\b_|_\b/g, "\\$&");

const known = <Value>(
  value: Value | null | undefined,
  format: (value: Value) => string,
): string | undefined => (value == null ? undefined : format(value));

/** A column that is empty for every model is left out. */
const COLUMNS: Record<string, (standing: Standing) => string | undefined> = {
  "Win rate": ({ winRate }) => known(winRate, formatPercent) ?? "n/a",
  "95% interval": ({ interval }) => interval?.map(formatPercent).join(" to ") ?? "n/a",
  Valid: ({ valid }) => String(valid),
  Invalid: ({ invalid }) => String(invalid),
  "Against the best": ({ versusBest }) => known(versusBest, formatDifference),
  "Against its baseline": ({ versusBaseline }) => known(versusBaseline, formatDifference),
  Cost: ({ costUsd }) => known(costUsd, formatUsd),
  Latency: ({ latencyMs }) => known(latencyMs, (ms) => `${ms} ms`),
  Tokens: ({ tokens }) => known(tokens, String),
  "Judge cost": ({ judgeCostUsd }) => known(judgeCostUsd, formatUsd),
};

/** The headings, then a line for each model. */
function cellsOf(models: Standing[], asText: (text: string) => string): string[][] {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => models.some(cell));
  return [
    ["Model", ...columns.map(([heading]) => heading)],
    ...models.map((standing) => [
      asText(standing.model),
      ...columns.map(([, cell]) => cell(standing) ?? "-"),
    ]),
  ];
}

/** Each model's reasons for invalid scores and for answers that it failed to give, with how often each came up. */
export function reasonLines(samples: Sample[]): string[] {
  const troubled = samples.flatMap(({ row, entrant }) => {
    const isInvalid = validScore(row) === undefined;
    if (!isInvalid && row.rollout_status?.code !== STATUS.modelFailed) return [];
    const { error, reason } = row.evaluation_result ?? {};
    const noun = isInvalid ? "invalid score" : "failed answer";
    return { noun, text: `for ${entrant}: ${error ?? reason ?? "no reason given"}` };
  });
  const lines = [...groupBy(troubled, ({ noun, text }) => noun + text).values()].map(
    (same) => `${plural(same.length, same[0]?.noun ?? "")} ${same[0]?.text}`,
  );
  return capped(lines, (more) => `${plural(more, "more reason")} in rows.jsonl`, MAX_SHOWN_REASONS);
}

function summaryOf({ rows, clusters, models: [best, ...rest] }: Leaderboard): string {
  const size = `${plural(rows, "row")} from ${plural(clusters, "conversation")}.`;
  if (!best || rest.length === 0 || best.winRate === null) return size;
  const close = rest.filter(({ versusBest }) => versusBest?.verdict !== "worse").map(({ model }) => model);
  return close.length === 0
    ? `${size} ${best.model} is ahead beyond noise.`
    : `${size} They do not show that ${best.model} is ahead of ${close.join(" or ")}.`;
}

/** For each model with flips: a heading, then the rows. */
export const flipLists = (models: Standing[]): string[][] =>
  models.flatMap(({ model, versusBaseline: { flips = [] } = {} }) => {
    const shown = (score: number): number => Number(score.toFixed(2));
    const lines = flips.map(({ row, before, after }) => `${row}: ${shown(before)} → ${shown(after)}`);
    const listed = capped(lines, (more) => `and ${more} more in leaderboard.json`, MAX_SHOWN_FLIPS);
    return flips.length > 0 ? [[`${plural(flips.length, "row")} flipped for ${model}:`, ...listed]] : [];
  });

export function terminalReport(leaderboard: Leaderboard): string {
  const { name, models, notes } = leaderboard;
  const lines = cellsOf(models, oneLine);
  const widthOf = (column: number): number => Math.max(...lines.map((cells) => cells[column]?.length ?? 0));
  const table = lines.map((cells) =>
    cells.map((cell, column) => cell[column ? "padStart" : "padEnd"](widthOf(column))).join("  "),
  );
  const flips = flipLists(models).map((list) => list.map(oneLine).join("\n  "));
  return [oneLine(name), ...table, ...[summaryOf(leaderboard), ...notes].map(oneLine), ...flips].join("\n");
}

function markdownReport(leaderboard: Leaderboard): string {
  const { name, passed, failures, notes, models } = leaderboard;
  const [headings = [], ...lines] = cellsOf(models, markdownText);
  const table = [headings, headings.map((_, column) => (column ? "---:" : "---")), ...lines];
  const bullets = (texts: string[]): string => texts.map((text) => `- ${markdownText(text)}`).join("\n");
  const blocks = [
    `## ${markdownText(name)}: ${passed ? "passed" : "failed"}`,
    bullets(failures),
    table.map((cells) => `| ${cells.join(" | ")} |`).join("\n"),
    markdownText(summaryOf(leaderboard)),
    bullets(notes),
    ...flipLists(models).flatMap(([heading = "", ...rows]) => [markdownText(heading), bullets(rows)]),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

export async function writeLeaderboard(dir: string, leaderboard: Leaderboard): Promise<void> {
  await writeWhole(join(dir, LEADERBOARD_FILE), `${JSON.stringify(leaderboard, null, 2)}\n`);
  await writeWhole(join(dir, "leaderboard.md"), markdownReport(leaderboard));
}

export async function writeResults(
  dir: string,
  leaderboard: Leaderboard,
  rows: EvaluationRow[],
  { secrets, log }: { secrets: Secrets; log: (text: string) => void },
): Promise<void> {
  await writeWhole(join(dir, ROWS_FILE), redactedLines(rows, secrets));
  await writeLeaderboard(dir, leaderboard);
  log(`Scored rows and the leaderboard are in ${dir}`);
  await addToStepSummary(markdownReport(leaderboard), log);
}
