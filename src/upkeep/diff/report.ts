// Words a diff, for a terminal or for a pull request.

import { formatCost } from "../../core/dollars.js";
import { withPlainIntegers } from "../../core/json/long-integers.js";
import type { Json } from "../../core/json/values.js";
import { excerpt, oneLine, plural, quoted } from "../../core/printable.js";
import { withUnseenEscaped } from "../../matching/invisible.js";
import { describeChange, describeSides, shift } from "../../transcript/comparison/describe.js";
import type { Diff, SessionDiff } from "./diff-sessions.js";
import type { Divergence } from "./divergence.js";
import type { SharedChange, WordEdit } from "./edits.js";

/** A heading holds only our own words. Whatever comes from a recording or a name is in the lines. */
export interface Section {
  heading: string;
  lines: string[];
}

const SIDES = ["before", "after"] as const;
const MAX_LISTED = 10;
const MAX_CHANGED_SESSIONS = 30;
const MAX_DETAILS = 4;
const MAX_NAMES = 3;
const MAX_TEXT = 100;

const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

function firstOf<T>(items: T[], most: number, describe: (item: T) => string | string[]): string[] {
  const rest = items.length > most ? [`and ${items.length - most} more (see --json)`] : [];
  return [...items.slice(0, most).flatMap((item) => describe(item)), ...rest];
}

const shownValue = (value: Json | undefined): string => excerpt(withPlainIntegers(quoted(value)), MAX_TEXT);

function describeWords({ lead, removed, added, trail }: WordEdit): string {
  const brief = (text: string): string =>
    text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT).toWellFormed()}…` : text;
  return withUnseenEscaped(
    `${lead}${removed && `[-${brief(removed)}-]`}${added && `{+${brief(added)}+}`}${trail}`,
  );
}

/** Edits that stand near each other share a line. */
function linesOf(words: WordEdit[]): string[] {
  const lines: WordEdit[][] = [];
  for (const word of words) {
    const line = lines.at(-1);
    if (word.continues && line && line.length < MAX_DETAILS) line.push(word);
    else lines.push([word]);
  }
  return lines.map((line) => line.map(describeWords).join(""));
}

function describeEdit({ path, before, after, sessions, words }: SharedChange): string[] {
  const where = `${path}, in ${sessions.length === 1 ? sessions[0] : plural(sessions.length, "session")}:`;
  if (words) return [where, ...indented(firstOf(linesOf(words), MAX_DETAILS, (line) => line))];
  if (before === undefined) return [`${where} added ${shownValue(after)}`];
  if (after === undefined) return [`${where} removed ${shownValue(before)}`];
  return [`${where} ${shownValue(before)} → ${shownValue(after)}`];
}

function describeDivergence({ turn, asked, askedBefore, changes }: Divergence): string[] {
  const place = turn === undefined ? "outside the conversations" : `turn ${turn}`;
  const question =
    askedBefore === undefined
      ? []
      : describeSides({ path: "question", before: askedBefore, after: asked }, SIDES);
  return [
    `${place}${asked ? `, asked ${shownValue(asked)}` : ""}:`,
    ...indented([...question, ...firstOf(changes, MAX_DETAILS, (change) => describeChange(change, SIDES))]),
  ];
}

function describeSession({
  session,
  aspects,
  divergences = [],
  conversations,
  reworded,
}: SessionDiff): string[] {
  const what = aspects.filter((aspect) => aspect !== "text").join(", ");
  const unpaired = Object.entries(conversations ?? {}).flatMap(([how, questions]) =>
    firstOf(questions, MAX_NAMES, (asked) => `conversation ${how}: ${shownValue(asked)}`),
  );
  return [
    what ? `${session}: ${what}` : session,
    ...indented([
      ...firstOf(divergences, MAX_LISTED, describeDivergence),
      ...unpaired,
      ...(reworded ? [`${plural(reworded, "conversation")} only reworded`] : []),
    ]),
  ];
}

/** A section that counts sessions and describes the first few. Without sessions there is none. */
function counted(
  sessions: SessionDiff[],
  what: string,
  describe: (session: SessionDiff) => string | string[] = ({ session }) => session,
  most = MAX_NAMES,
): Section[] {
  const heading = `${plural(sessions.length, "session")} ${what}`;
  return sessions.length > 0 ? [{ heading, lines: most ? firstOf(sessions, most, describe) : [] }] : [];
}

function spendingSection({ before, after }: Diff["spending"]): Section[] {
  if (before.tokens + after.tokens === 0) return [];
  const [was, is] = [before, after].map((side) => (side.tokens ? (formatCost(side) ?? "unknown") : "$0.00"));
  const tokens = shift("tokens", [before.tokens, after.tokens]);
  return [{ heading: `In the sessions whose files differ: ${tokens}; cost ${was} → ${is}`, lines: [] }];
}

export function sectionsOf({ changes, sessions, damaged, spending }: Diff, notes: string[]): Section[] {
  const having = (wanted: SessionDiff["result"]): SessionDiff[] =>
    sessions.filter(({ result }) => result === wanted);
  const accepted = sessions.filter(({ accepted }) => accepted);
  const renamed = sessions.filter(({ renamedFrom }) => renamedFrom !== undefined);
  // An accepted answer is the old one by construction, so it is no evidence that the behaviour is the same.
  const same = having("same").filter(({ accepted }) => !accepted);
  const listing = (heading: string, lines: string[]): Section[] =>
    lines.length > 0 ? [{ heading, lines }] : [];
  return [
    ...listing("Note", notes),
    ...listing("The set-up changed", firstOf(changes, MAX_LISTED, describeEdit)),
    ...counted(having("changed"), "changed", describeSession, MAX_CHANGED_SESSIONS),
    ...listing(
      "Not compared, because a file is damaged",
      firstOf(damaged, MAX_LISTED, ({ problem }) => problem),
    ),
    ...counted(accepted, "with accepted answers, which the model did not give to this set-up"),
    ...counted(having("added"), "added"),
    ...counted(having("removed"), "removed"),
    ...counted(renamed, "renamed", ({ session, renamedFrom }) => `${renamedFrom} → ${session}`),
    ...counted(having("reworded"), "only reworded", undefined, 0),
    ...counted(same, "with the same answers", undefined, 0),
    ...spendingSection(spending),
  ];
}

const FORK_VERDICTS: Partial<Record<SessionDiff["result"], string>> = {
  same: "It has the same answers.",
  reworded: "Only its text differs:",
};

/** The lines that say how a fork differs from its original. */
export function describeFork(diff: SessionDiff, edits: SharedChange[], rewordings: Divergence[]): string[] {
  const { result, divergences = [] } = diff;
  const places = [...divergences, ...rewordings].sort((a, b) => (a.turn ?? Infinity) - (b.turn ?? Infinity));
  const heading = FORK_VERDICTS[result] ?? "It behaves differently";
  return indented([
    ...(edits.length > 0
      ? ["The set-up changed:", ...indented(firstOf(edits, MAX_LISTED, describeEdit))]
      : []),
    ...describeSession({ ...diff, session: heading, divergences: places, reworded: undefined }),
  ]).map(oneLine);
}

export function asText(against: string, sections: Section[]): string {
  const body = sections.flatMap(({ heading, lines }) => [
    lines.length ? `${heading}:` : heading,
    ...indented(lines),
  ]);
  return [`Recordings against ${against}`, ...body].map(oneLine).join("\n");
}

/** The lines are indented, which makes them a code block that nothing in it can end. */
export function asMarkdown(against: string, sections: Section[]): string {
  const blocks = sections.map(({ heading, lines }) => {
    // GitHub reads the text between two dollar signs as a formula.
    const sentence = heading.replaceAll("$", "\\$");
    if (lines.length === 0) return `${sentence}.`;
    return `**${sentence}**\n\n${lines.map((line) => `    ${oneLine(line)}`).join("\n")}`;
  });
  return [`### Recordings against \`${oneLine(against).replaceAll("`", "'")}\``, ...blocks].join("\n\n");
}
