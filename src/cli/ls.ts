import type { SettingsOptions } from "../config/settings.js";
import { addCosts, formatCost } from "../core/dollars.js";
import { oneLine } from "../core/printable.js";
import { secretsOf } from "../redaction/secrets.js";
import type { SessionTotals } from "../store/catalog/listing.js";
import { openRedacted } from "../transcript/open-redacted.js";
import { counted, formatAge, formatCount } from "../viewer/format.js";
import { Search } from "../viewer/search.js";
import { settingsFromFlags } from "./flags.js";
import { paint, printJson, say } from "./output.js";

const HEADINGS = ["SESSION", "CALLS", "TOOLS", "TOKENS", "COST", "RECORDED", "MODELS"];
const NUMERIC = new Set([1, 2, 3, 4]);
// One very long name must not push every other row off the screen.
const MAX_COLUMN = 70;

const cellsOf = (row: SessionTotals): string[] => [
  oneLine(row.name),
  formatCount(row.calls),
  formatCount(row.tools),
  formatCount(row.tokens),
  formatCost(row) ?? "-",
  row.recordedAt ? formatAge(row.recordedAt) : "-",
  oneLine(row.models.join(", ")) || "-",
];

function table(rows: SessionTotals[]): string[] {
  const cells = rows.map(cellsOf);
  const widths = HEADINGS.map(({ length }, column) => {
    return Math.min(
      MAX_COLUMN,
      cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), length),
    );
  });
  const aligned = (row: string[]): string =>
    row
      .map((cell, column) => cell[NUMERIC.has(column) ? "padStart" : "padEnd"](widths[column] ?? 0))
      .join("  ")
      .trimEnd();
  const lines = rows.map(({ accepted, obsolete, damaged }, index) => {
    const remarks = [
      accepted ? paint(`  (${accepted} accepted)`, "yellow") : "",
      obsolete ? paint(`  (${obsolete} obsolete)`, "dim") : "",
      damaged ? paint(`  (${damaged} damaged)`, "red") : "",
    ];
    return aligned(cells[index] ?? []) + remarks.join("");
  });
  const sum = (field: "calls" | "tokens" | "accepted"): number =>
    rows.reduce((sum, row) => sum + (row[field] ?? 0), 0);
  const totals = [
    counted(rows.length, "session"),
    counted(sum("calls"), "call"),
    sum("accepted") ? `${formatCount(sum("accepted"))} accepted` : [],
    counted(sum("tokens"), "token"),
    formatCost(addCosts(rows)) ?? [],
  ].flat();
  return [paint(aligned(HEADINGS), "bold"), ...lines, paint(totals.join(", "), "dim")];
}

export async function ls(
  words: string[],
  { json, ...flags }: SettingsOptions & { json?: true },
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  const { dir } = settings;
  const sessions = await openRedacted(dir, secretsOf(settings), settings.prices).scan();
  const query = words.map((word) => (/\s/.test(word) ? `"${word}"` : word)).join(" ");
  const rows = (await new Search().sessions(sessions, query)).map(({ match: _, ...row }) => row);
  if (json) printJson(rows);
  else if (rows.length > 0) process.stdout.write(`${table(rows).join("\n")}\n`);
  else if (sessions.length > 0) say(`No session in ${dir} matches ${query}.`);
  else say(`No recordings in ${dir}. Make some with \`respool run -- <command>\`, or choose another --dir.`);
  for (const { problem } of sessions.flatMap(({ damaged }) => damaged)) say(problem);
}
