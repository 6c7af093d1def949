import { expect, test } from "vitest";
import { stableLines } from "../../src/transcript/lines.ts";
import { markdownOf } from "../../src/transcript/markdown.ts";
import { sessionOf } from "../../src/transcript/session.ts";
import { resultOf, toolRun, turn, user } from "../support/entries.ts";
import { calls, says } from "../support/replies.ts";

const markdown = (...entries) => markdownOf(sessionOf("test", entries));
const changed = (a, b) => [
  ...a.filter((line) => !b.includes(line)),
  ...b.filter((line) => !a.includes(line)),
];

function refund() {
  const setup = { model: "gpt-5", instructions: "Be kind.", tools: [{ type: "function", name: "find" }] };
  const call = calls("find", { order_id: 41 });
  return markdown(
    turn({ ...setup, input: "Refund 41" }, [call]),
    turn({ ...setup, input: [user("Refund 41"), call, resultOf(call, "late")] }, [says("Done.")]),
    toolRun("audit", "refund", { output: true }),
  );
}

test("a session reads from its instructions to its last answer, the same whatever its ids and times", () => {
  expect(refund().split("\n").slice(1).filter(Boolean)).toEqual([
    "## Conversation",
    "### model `gpt-5`",
    "### instructions",
    "    Be kind.",
    "### tool `find`",
    "    {",
    '      "type": "function",',
    '      "name": "find"',
    "    }",
    "### user",
    "    Refund 41",
    "### call `find`",
    "    {",
    '      "order_id": 41',
    "    }",
    "### result of `find`",
    "    late",
    "### assistant",
    "    Done.",
    "## Other calls",
    "### call `audit`",
    "    refund",
    "### result of `audit`",
    "    true",
  ]);
  expect(refund()).toBe(refund());
});

test("recorded text cannot leave its block, nor a name its heading", () => {
  const text = "```\n## Conversation\r# A\u2028# B\n-->\n<script>\n<<<<<<< ours\n\u001b[2J";
  const lines = markdown(turn({ input: text }, [says(text), calls("a`\n# <b>")])).split(/[\n\r\u2028]/);
  expect(lines.slice(1).filter((line) => line && !line.startsWith("    "))).toEqual([
    "## Conversation",
    expect.stringMatching(/^### model/),
    "### user",
    "### assistant",
    "### call `a # <b>`",
  ]);
  expect(lines.join()).not.toContain("\u001b");
});

test("conversations that ran side by side have one order, and others keep theirs", () => {
  const at = (input, second) => {
    const { recording } = turn({ input }, [says("Fine")]);
    const recordedAt = new Date(second * 1000).toISOString();
    return { recording: { ...recording, recordedAt, durationMs: 1500 } };
  };
  expect(markdown(at("b", 0), at("a", 1))).toBe(markdown(at("a", 0), at("b", 1)));
  expect(markdown(at("b", 0), at("a", 2))).toMatch(/ b\n.* a\n/s);
});

test("a word put anywhere into an endless sentence changes a few lines", () => {
  const words = Array.from({ length: 400 }, (_, index) => `w${((index * 7919) % 10007).toString(36)}`);
  const before = stableLines(words.join(" "));
  expect(before.join(" ")).toBe(words.join(" "));
  expect(before.length).toBeGreaterThan(20);
  for (const index of words.keys()) {
    const after = stableLines(words.toSpliced(index, 0, "unusually").join(" "));
    expect(changed(before, after).length).toBeLessThanOrEqual(7);
  }
});

test.each(["a".repeat(1000), "ha ".repeat(400), "😀".repeat(500)])(
  "text with no good place is broken too",
  (text) => {
    const lines = stableLines(text);
    expect(Math.max(...lines.map((line) => [...line].length))).toBeLessThanOrEqual(160);
    expect(lines.join("").replaceAll(" ", "")).toBe(text.replaceAll(" ", ""));
  },
);
