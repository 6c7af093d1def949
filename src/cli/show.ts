import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import type { Conversation } from "../core/turn.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { Store } from "../store/store.js";
import { Catalog } from "../viewer/catalog.js";
import { listSessions } from "../viewer/folders.js";
import { counted, formatAge, formatDuration } from "../viewer/format.js";
import { readSound } from "../viewer/reading.js";
import { stepsOf } from "../viewer/steps.js";
import type { Content, Step, ToolStep } from "../viewer/wire.js";
import { sessionNameOf, settingsFromFlags } from "./flags.js";
import { oneLine, paint, printJson, type Style, say } from "./output.js";

function chooseSession(store: Store, given: string | undefined, configured: string): string {
  if (given !== undefined) return sessionNameOf(store, given);
  if (configured !== DEFAULT_SESSION || store.session(configured).stamp()) return configured;
  const [only, another] = listSessions(store.root);
  if (!another) return only?.folder ?? configured;
  throw new RespoolError("unknown_session", 'There are several sessions. Name one; "respool ls" lists them.');
}

/** As `loadSession` gives it, but naming each recording by its file and holding each item once. */
const conversationJson = ({ turns, toolCalls, ...rest }: Conversation) => ({
  ...rest,
  turns: turns.map(({ entry, input: _input, output: _output, ...turn }) => ({ ...turn, file: entry?.file })),
  toolCalls: toolCalls.map(({ execution, call: _call, result: _result, ...toolCall }) => ({
    ...toolCall,
    file: execution?.file,
  })),
});

export async function show(
  given: string | undefined,
  { json, ...flags }: SettingsOptions & { json?: true },
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  const store = new Store(settings.dir);
  const digest = await new Catalog(store).session(
    chooseSession(store, given ?? flags.session, settings.session),
  );
  const session = await readSound(digest);
  const { row, damaged } = digest;
  if (json) {
    const conversations = session.conversations.map(conversationJson);
    printJson({ ...row, conversations });
  } else {
    const facts = [
      counted(row.calls, "call"),
      row.tools && counted(row.tools, "tool run"),
      counted(row.tokens, "token"),
      row.recordedAt && `recorded ${formatAge(row.recordedAt)}`,
      row.obsolete && `${row.obsolete} obsolete, not shown`,
    ].filter(Boolean);
    process.stdout.write(`${paint(oneLine(row.name), "bold")}  ${paint(facts.join(" · "), "dim")}\n`);
    for (const step of stepsOf(session)) process.stdout.write(`${stepLines(step).join("\n")}\n`);
  }
  for (const { problem } of damaged) say(problem);
  // Part of the transcript is missing.
  if (damaged.length > 0) process.exitCode = 1;
}

const ROLE_STYLES = new Map<string, Style>([
  ["user", ["bold", "blue"]],
  ["assistant", ["bold", "green"]],
]);

/** Recorded text is always indented, so it cannot be mistaken for a line of ours. */
const indented = (text: string, style?: Style, margin = "  "): string[] =>
  text.split(/\r?\n/).map((line) => (line ? margin + paint(line, style) : ""));

function contentLines({ type, text }: Content, margin?: string): string[] {
  if (type === "image" || type === "attachment") return indented(`[${text}]`, "dim", margin);
  return type === "refusal" ? indented(`Refused: ${text}`, "red", margin) : indented(text, undefined, margin);
}

function toolLines({ name, input, output, status, durationMs }: ToolStep): string[] {
  const marked = (mark: string, content: Content[]): string[] => {
    const [first = "", ...rest] = content.flatMap((part) => contentLines(part, "    "));
    return [`  ${mark} ${first.slice(4)}`, ...rest];
  };
  const time = durationMs === undefined ? "" : paint(`  ${formatDuration(durationMs)}`, "dim");
  const lines = [
    "",
    paint(`tool ${oneLine(name)}`, ["bold", "yellow"]) + time,
    ...marked(paint("→", "dim"), [input]),
  ];
  if (status === "pending") return [...lines, paint("  (no result was recorded)", "dim")];
  if (output.length === 0 && status === "ok") return lines;
  return lines.concat(marked(status === "error" ? paint("✗", "red") : paint("←", "dim"), output));
}

function stepLines(step: Step): string[] {
  switch (step.kind) {
    case "heading":
      return ["", `${paint(`── ${step.text}`, "bold")}  ${paint(step.facts.join(" · "), "dim")}`];
    case "instructions":
      return ["", paint("instructions", ["bold", "magenta"]), ...indented(step.text)];
    case "tools":
      return ["", `${paint("tools", ["bold", "magenta"])} ${oneLine(step.names.join(", "))}`];
    case "message": {
      const role = paint(oneLine(step.role), ROLE_STYLES.get(step.role) ?? ["bold", "magenta"]);
      return ["", role, ...step.content.flatMap((part) => contentLines(part))];
    }
    case "reasoning": {
      const text = step.text || (step.encrypted ? "(encrypted)" : "(not disclosed)");
      return ["", paint("reasoning", ["bold", "dim"]), ...indented(text, "dim")];
    }
    case "tool":
      return toolLines(step);
    case "note":
      return [
        "",
        paint(`[${oneLine(step.text)}]`, "yellow"),
        ...(step.detail ? indented(step.detail, "dim") : []),
      ];
    case "exchange": {
      const summary = [step.asked && `→ ${step.asked}`, step.answered && `← ${step.answered}`];
      return [
        "",
        paint(oneLine(step.what), "bold"),
        ...summary.flatMap((line) => (line ? indented(line) : [])),
      ];
    }
    case "turn":
      return [
        ...(step.problem ? ["", ...indented(step.problem, "red")] : []),
        paint(`· turn ${oneLine([step.number, ...step.facts].join(" · "))}`, "dim"),
      ];
  }
}
