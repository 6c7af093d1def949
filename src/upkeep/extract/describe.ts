// What `respool extract` tells the user, and the test that it prints.
import { plural, quoted } from "../../core/printable.js";
import type { Conversation } from "../../core/turn.js";
import type { Extracted } from "./extract.js";
import { hasFailed, ranInApp } from "./gather.js";

const isTraced = ({ recordings }: Extracted): boolean =>
  recordings.some((recording) => recording.kind === "http" && recording.traced);

const endsInFailure = ({ turns }: Conversation): boolean => turns.slice(-1).some(hasFailed);

/** Whether it had begun before its first recorded turn. */
const lacksBeginning = ({ turns, unresolved }: Conversation): boolean =>
  unresolved.some(({ kind }) => kind === "response" || kind === "conversation") ||
  (turns[0]?.input ?? []).some(
    (item) => item.kind === "call" || (item.kind === "message" && item.role === "assistant"),
  );

const listOf = ({ userMessages }: Conversation): string[] => [
  "  [",
  ...userMessages.map((text) => `    ${quoted(text)},`),
  "  ],",
];

/** The messages are written out, because what the session reads as changes once the test records into it. */
export function starterTest(extracted: Extracted, session: string): string {
  const { conversations } = extracted;
  const settings = [
    "session",
    ...(isTraced(extracted) ? ['mode: "accept"'] : []),
    ...(conversations.some(endsInFailure) ? ["recordErrors: true"] : []),
    // Branches share their first turns, which the app goes through once for each.
    ...(conversations.length > 1 && conversations.some(({ branch }) => branch) ? ['repeat: "cycle"'] : []),
  ];
  return `import { expect, test } from "vitest";
import { chat } from "./app.js"; // Your app, which holds one conversation with these messages.

const session = ${quoted(session)};
const conversations = [
${conversations.flatMap(listOf).join("\n")}
];

test(session, { meta: { respool: { ${settings.join(", ")} } } }, async () => {
  for (const userMessages of conversations) {
    const reply = await chat(userMessages);

    expect(reply).toBeDefined(); // Say here what should have happened.
  }
});`;
}

function toolsToWrap({ conversations }: Extracted): string[] {
  const calls = conversations.flatMap(({ toolCalls }) => toolCalls);
  const names = new Set(calls.filter((call) => ranInApp(call) || call.execution).map(({ name }) => name));
  if (names.size === 0) return [];
  return [
    `The app must wrap these tools, or they will really run: ${[...names].join(", ")}. Use replayTool, toolReplay, Python's replay_tool or respool mcp.`,
  ];
}

export function describeExtracted(extracted: Extracted, session: string): string[] {
  const { conversations, recordings, added, retried } = extracted;
  const tools = recordings.filter(({ kind }) => kind === "tool").length;
  const counts = `${plural(recordings.length - tools, "API call")} and ${plural(tools, "tool result")}`;
  const what = plural(conversations.length, "conversation");
  const partial = conversations.filter(lacksBeginning).length;
  return [
    added > 0
      ? `Extracted ${what} into session ${quoted(session)}: ${counts}.`
      : `Session ${quoted(session)} already holds the ${what}, so nothing was added.`,
    ...(retried > 0 ? [`Left out ${plural(retried, "failed attempt")} that a retry made good.`] : []),
    ...(partial > 0
      ? [
          `In ${plural(partial, "conversation")}, the first request has a history that no recorded call made. The app must start from that history.`,
        ]
      : []),
    ...(isTraced(extracted)
      ? [
          "Traces seldom give exact keys, so the test uses the mode accept. Its first run makes exact recordings.",
        ]
      : []),
    ...toolsToWrap(extracted),
  ];
}
