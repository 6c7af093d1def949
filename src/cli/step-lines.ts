import { formatDuration } from "../viewer/format.js";
import type { Content, Step, ToolStep } from "../viewer/wire.js";
import { oneLine, paint, type Style } from "./paint.js";

const ROLE_STYLES = new Map<string, Style>([
  ["user", ["bold", "blue"]],
  ["assistant", ["bold", "green"]],
]);

/** Recorded text is always indented, so it cannot pass for a line of ours. */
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

export function stepLines(step: Step): string[] {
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
