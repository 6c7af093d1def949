import { join } from "node:path";
import { excerpt, plural, printable } from "../core/printable.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Standing } from "./leaderboard.js";
import { redactedLines, writeWhole } from "./row-files.js";
import type { Sample } from "./samples.js";
import { validScore } from "./scores.js";

const HEADINGS = ["Model", "Win rate", "95% interval", "Valid", "Invalid", "Tokens", "Judge tokens"];
const MAX_SHOWN_REASONS = 10;

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const oneLine = (text: string): string => printable(excerpt(text, 300));
const markdownText = (text: string): string => oneLine(text).replace(/[\\`*[\]<>|&~]|\b_|_\b/g, "\\$&");

function cellsOf(standing: Standing, asText: (text: string) => string): string[] {
  const { model, winRate, interval, valid, invalid, tokens, judgeTokens } = standing;
  return [
    asText(model),
    winRate === null ? "n/a" : percent(winRate),
    interval?.map(percent).join(" to ") ?? "n/a",
    ...[valid, invalid, tokens, judgeTokens].map(String),
  ];
}

/** Each model's reasons for invalid scores, with how often each came up. */
export function invalidLines(samples: Sample[], secrets: Secrets): string[] {
  const counts = new Map<string, number>();
  for (const { row, entrant } of samples) {
    if (validScore(row) !== undefined) continue;
    const { error, reason } = row.evaluation_result ?? {};
    const line = `for ${entrant}: ${secrets.text(error ?? reason ?? "no reason given")}`;
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  const lines = [...counts].map(([line, count]) => `${plural(count, "invalid score")} ${line}`);
  const more = lines.splice(MAX_SHOWN_REASONS).length;
  return more ? [...lines, `${plural(more, "more reason")} in rows.jsonl`] : lines;
}

function textTable(standings: Standing[]): string[] {
  const lines = [HEADINGS, ...standings.map((standing) => cellsOf(standing, oneLine))];
  const widths = HEADINGS.map((_, column) => Math.max(...lines.map((cells) => cells[column]?.length ?? 0)));
  return lines.map((cells) =>
    cells.map((cell, column) => cell[column ? "padStart" : "padEnd"](widths[column] ?? 0)).join("  "),
  );
}

function markdownTable(standings: Standing[]): string[] {
  const alignment = HEADINGS.map((_, column) => (column ? "---:" : "---"));
  return [HEADINGS, alignment, ...standings.map((standing) => cellsOf(standing, markdownText))].map(
    (cells) => `| ${cells.join(" | ")} |`,
  );
}

interface Results {
  name: string;
  samples: Sample[];
  standings: Standing[];
  secrets: Secrets;
}

export const describeResults = ({ name, samples, standings, secrets }: Results): string =>
  [oneLine(name), ...textTable(standings), ...invalidLines(samples, secrets).map(oneLine)].join("\n");

/** The two leaderboards hold no times, so a replay writes the same bytes. */
export async function writeResults(
  dir: string,
  { name, samples, standings, secrets }: Results,
): Promise<void> {
  const invalid = invalidLines(samples, secrets).map((line) => `- ${markdownText(line)}`);
  const blocks = [`# ${markdownText(name)}`, markdownTable(standings).join("\n"), invalid.join("\n")];
  const rows = samples.map(({ row }) => row);
  await writeWhole(join(dir, "rows.jsonl"), redactedLines(rows, secrets));
  await writeWhole(
    join(dir, "leaderboard.json"),
    `${JSON.stringify({ name, models: standings }, null, 2)}\n`,
  );
  await writeWhole(join(dir, "leaderboard.md"), `${blocks.filter(Boolean).join("\n\n")}\n`);
}
