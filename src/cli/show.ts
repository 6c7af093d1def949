import { basename } from "node:path";
import type { SettingsOptions } from "../config/settings.js";
import { describeAccepted } from "../core/accepted.js";
import { RespoolError } from "../core/errors.js";
import { oneLine, printable } from "../core/printable.js";
import type { Conversation } from "../core/turn.js";
import { secretsOf } from "../redaction/secrets.js";
import type { Catalog } from "../store/catalog/catalog.js";
import { DEFAULT_SESSION, isCallName } from "../store/names.js";
import type { Store } from "../store/store.js";
import { openRedacted } from "../transcript/open-redacted.js";
import { readSession } from "../transcript/reader.js";
import { blocksOf } from "../viewer/blocks.js";
import { counted, formatAge, formatDuration } from "../viewer/format.js";
import type { Block, Content, ToolBlock } from "../viewer/wire.js";
import { sessionNameOf, settingsFromFlags } from "./flags.js";
import { paint, type Style, say, writeOut } from "./output.js";
import { select } from "./selection.js";

function defaultSession(store: Store, configured: string): string {
  if (configured !== DEFAULT_SESSION || store.session(configured).stamp()) return configured;
  const [only, another] = store.sessions();
  if (!another) return only?.name ?? configured;
  throw new RespoolError(
    "unknown_session",
    'There are several sessions. Name one; "npx respool ls" lists them, given the same --dir and --config.',
  );
}

/** The little that is needed of a listing, so that the rest is not held while the session is read. */
async function listed(catalog: Catalog, name: string) {
  const { store, current, row, damaged } = await catalog.session(name);
  return { store, files: current.map(({ file }) => file), row, damaged };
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

/** The text of `{ ...row, conversations }`, a conversation at a time. */
function* jsonPieces(row: object, conversations: Iterable<Conversation>): Generator<string> {
  yield JSON.stringify({ ...row, conversations: [] }, null, 2).replace(/\]\n\}$/, "");
  let separator = "";
  for (const conversation of conversations) {
    yield separator +
      `\n${JSON.stringify(conversationJson(conversation), null, 2)}`.replaceAll("\n", "\n    ");
    separator = ",";
  }
  yield separator ? "\n  ]\n}\n" : "]\n}\n";
}

export async function show(
  argument: string | undefined,
  { json = false, ...flags }: SettingsOptions & { json?: boolean },
): Promise<void> {
  const settings = await settingsFromFlags(flags);
  // A catalog remembers all that it has listed, so each session gets its own.
  const open = (): Catalog => openRedacted(settings.dir, secretsOf(settings));
  const { store } = open();
  const given = argument ?? flags.session;
  if (given === undefined) return showSession(open(), defaultSession(store, settings.session), json);

  const names = [...select(store, [given]).keys()];
  const own = store.session(sessionNameOf(store, given));
  // Scripts count on one object for a session's own name, whatever is below it.
  if (json && names.includes(own.name)) return showSession(open(), own.name, json);
  const isList = json && !(names.length === 1 && isCallName(basename(given)));
  if (isList) await writeOut("[\n");
  for (const [index, name] of names.entries()) {
    if (index > 0) await writeOut(json ? ",\n" : "\n");
    await showSession(open(), name, json);
  }
  if (isList) await writeOut("]\n");
}

async function showSession(catalog: Catalog, name: string, json: boolean): Promise<void> {
  const { store, files, row, damaged } = await listed(catalog, name);
  const session = await readSession(store, { files });
  if (json) {
    for (const piece of jsonPieces(row, session.conversations)) await writeOut(printable(piece));
  } else {
    const facts = [
      counted(row.calls, "call"),
      row.tools && counted(row.tools, "tool run"),
      counted(row.tokens, "token"),
      row.recordedAt && `recorded ${formatAge(row.recordedAt)}`,
      row.accepted && `${row.accepted} accepted`,
      row.obsolete && `${row.obsolete} obsolete, not shown`,
    ].filter(Boolean);
    await writeOut(`${paint(oneLine(row.name), "bold")}  ${paint(facts.join(" · "), "dim")}\n`);
    for (const block of blocksOf(session)) await writeOut(`${blockLines(block).join("\n")}\n`);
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

function marked(mark: string, content: Content[]): string[] {
  const [first, ...rest] = content.flatMap((part) => contentLines(part, "    "));
  return first === undefined ? [] : [`  ${mark} ${first.slice(4)}`, ...rest];
}

function toolLines({ name, input, output, status, durationMs }: ToolBlock): string[] {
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

function blockLines(block: Block): string[] {
  switch (block.kind) {
    case "heading":
      return ["", `${paint(`── ${block.text}`, "bold")}  ${paint(block.facts.join(" · "), "dim")}`];
    case "instructions":
      return ["", paint("instructions", ["bold", "magenta"]), ...indented(block.text)];
    case "tools":
      return ["", `${paint("tools", ["bold", "magenta"])} ${oneLine(block.names.join(", "))}`];
    case "message": {
      const role = paint(oneLine(block.role), ROLE_STYLES.get(block.role) ?? ["bold", "magenta"]);
      return ["", role, ...block.content.flatMap((part) => contentLines(part))];
    }
    case "reasoning": {
      const text = block.text || (block.encrypted ? "(encrypted)" : "(not disclosed)");
      return [
        "",
        paint("reasoning", ["bold", "dim"]),
        ...indented([block.summary ?? [], text].flat().join("\n\n"), "dim"),
      ];
    }
    case "tool":
      return toolLines(block);
    case "note":
      return [
        "",
        paint(`[${oneLine(block.text)}]`, "yellow"),
        ...(block.detail ? indented(block.detail, "dim") : []),
      ];
    case "exchange":
      return [
        "",
        paint(oneLine(block.label), "bold"),
        ...marked(paint("→", "dim"), block.asked),
        ...marked(paint("←", "dim"), block.answered),
        ...(block.problem ? indented(block.problem, "red") : []),
      ];
    case "turn":
      return [
        ...(block.problem ? ["", ...indented(block.problem, "red")] : []),
        ...(block.traced ? [paint(`[${oneLine(block.traced)}]`, "yellow")] : []),
        ...(block.accepted ? [paint(`[${oneLine(describeAccepted(block.accepted))}]`, "yellow")] : []),
        paint(`· turn ${oneLine([block.number, ...block.facts].join(" · "))}`, "dim"),
      ];
  }
}
